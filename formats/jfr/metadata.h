/* metadata.h - the types that a chunk describes, and how to read a value of one. Context: thread.
 *
 * Ids and the order of fields differ from one writer and version to the next, so both are known by
 * name. */
#pragma once

#include "formats/jfr/wire.h"
#include "platform/base/intern.h"

/* What a field is to us. */
enum jfr_role {
	ROLE_NONE,
	ROLE_START,
	ROLE_DURATION,
	ROLE_TIME_SPAN,
	ROLE_THREAD,
	ROLE_STACK,
	ROLE_STATE,
	ROLE_CLASS,
	ROLE_COUNT,
	ROLE_AMOUNT,
	ROLE_TLAB_SIZE,
	ROLE_ID,
	ROLE_NAME,
	ROLE_OS_NAME,
	ROLE_TEXT,
	ROLE_TYPE,
	ROLE_DESCRIPTOR,
	ROLE_METHOD,
	ROLE_LINE,
	ROLE_FRAMES,
	ROLE_TRUNCATED,
	ROLES,
};

/* For each role a number, a constant's key, or the address of a string or array. Zero if the type
 * has no such field. */
struct jfr_values {
	uint64_t of[ROLES];
};

struct jfr_type {
	const char *name;
	uint64_t id;
	size_t first_field, field_count;
	bool is_flat; /* it has fields, and each is one number */
};

/* A zeroed one is empty. */
struct jfr_metadata {
	struct writer texts;
	struct intern ids;
	struct jfr_type *types; /* in the order of `ids` */
	struct jfr_field *fields;
	size_t type_capacity, field_count, field_capacity;
};

/* From the fields of the metadata record. Returns 0, -EINVAL or -ENOMEM. */
int jfr_metadata_read(struct jfr_metadata *metadata, struct jfr_cursor *cursor);
void jfr_metadata_clear(struct jfr_metadata *metadata);

/* Both give NULL if there is none. */
const struct jfr_type *jfr_type_with_id(const struct jfr_metadata *metadata, uint64_t id);
const struct jfr_type *jfr_type_named(const struct jfr_metadata *metadata, const char *name);

/* Sets only the roles that the type has. */
void jfr_read_values(const struct jfr_metadata *metadata, const struct jfr_type *type,
		     struct jfr_cursor *cursor, struct jfr_values *values);
