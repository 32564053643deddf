/* times_codec.h - times in pprof, as fields that other readers skip. docs/reference/formats.md has
 * the format. Context: thread. */
#pragma once

#include "platform/base/writer.h"
#include "pprof/messages.h"
#include "pprof/model.h"
#include "pprof/reading.h"

enum {
	/* Of Profile. */
	TIMES_FIELD_RESOLUTION = 1001,
	/* Of Sample. */
	TIMES_FIELD_DELTAS = 1001,
	TIMES_FIELD_COUNTS = 1002,
	TIMES_FIELD_WEIGHTS = 1003,
	TIMES_FIELD_SPANS = 1004,
	TIMES_FIELD_HOLDER = 1005, /* the locations of its holder's stack */
};

/* Starts zeroed, and serves one file's samples in their order. */
struct times_encoder {
	int64_t previous_ms; /* the first time of the last sample that had any, from the start */
	int64_t values[PROFILE_MAX_TYPES];
	struct writer deltas, weights, spans, holder;
	ProtobufCMessageUnknownField fields[4];
};

/* Gives `message` the holder, and the values and times of the sample's occurrences from `*next` on,
 * and advances that: very many take several messages. They last until the next call. False if out
 * of memory. */
bool times_encode(struct times_encoder *encoder, const struct profile *profile, uint32_t sample,
		  const struct occurrence **next, pb_sample *message);
void times_encoder_clear(struct times_encoder *encoder);

/* A field of packed numbers. */
struct pb_numbers {
	const uint8_t *at, *end; /* NULL if the field is not there */
};

struct pb_numbers times_find_field(const pb_sample *message, uint32_t number);

/* Adds the times of the message that was last added to the profile, as far as `reading` needs them.
 * `*previous_ms` starts at zero. Returns 0, -EINVAL if they are corrupt, or -EFBIG if coarsening
 * cannot fit them in the limit. */
int times_decode(struct profile *profile, const pb_sample *message, const struct reading *reading,
		 int64_t *previous_ms);
