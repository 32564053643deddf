/* messages.h - short names for the messages generated from profile.proto. */
#pragma once

#include "platform/base/writer.h"

#include "profile.pb-c.h"

typedef Perftools__Profiles__Profile pb_profile;
typedef Perftools__Profiles__ValueType pb_value_type;
typedef Perftools__Profiles__Sample pb_sample;
typedef Perftools__Profiles__Label pb_label;
typedef Perftools__Profiles__Mapping pb_mapping;
typedef Perftools__Profiles__Location pb_location;
typedef Perftools__Profiles__Line pb_line;
typedef Perftools__Profiles__Function pb_function;

enum profile_field {
	FIELD_SAMPLE_TYPE = 1,
	FIELD_SAMPLE,
	FIELD_MAPPING,
	FIELD_LOCATION,
	FIELD_FUNCTION,
	FIELD_STRING,
	FIELD_TIME = 9,
	FIELD_DURATION,
	FIELD_PERIOD_TYPE,
	FIELD_PERIOD,
	FIELD_COMMENT,
	FIELD_DEFAULT_TYPE,
	FIELD_COUNT,
};

#define PB_DESCRIPTOR(message) (&perftools__profiles__##message##__descriptor)
/* The first initialiser of a message. Zero is the default of every field that is used here. */
#define PB_BASE(message) .base.descriptor = PB_DESCRIPTOR(message)

static inline void pb_write(const ProtobufCMessage *message, struct writer *out)
{
	size_t size = protobuf_c_message_get_packed_size(message);

	if (size <= out->capacity - out->size || writer_make_room(out, size))
		out->size += protobuf_c_message_pack(message, (uint8_t *)out->bytes + out->size);
}
