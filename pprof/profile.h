/* profile.h - a profile in memory: pprof's model, with everything interned.
 *
 * Context: thread; one at a time for each profile. Ids count from 1 and string 0 is "". When memory
 * runs out a builder returns 0 and profile_add fails, so callers check once for each sample. */
#pragma once

#include "platform/base/error.h"
#include "platform/base/event.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A location's kind travels in its mapping, so that it survives a plain pprof file. */
enum frame_kind {
	FRAME_UNKNOWN,
	FRAME_INTERPRETED,
	FRAME_COMPILED,
	FRAME_INLINED, /* any line of a location but its last */
	FRAME_JNI,     /* a Java method declared native */
	FRAME_STUB,
	FRAME_NATIVE,
	FRAME_KERNEL,
	FRAME_MARKER, /* [broken: reason], [truncated], [lost], [unknown], [unsampled] */
	FRAME_KINDS,
};

struct profile_mapping {
	uint64_t start, limit, file_offset;
	uint32_t file, build_id; /* strings */
};

struct profile_line {
	uint32_t function;
	int32_t line;
};

struct profile_label {
	uint32_t key, value; /* strings */
};

struct profile_info {
	int64_t period;
	int64_t time_ns, duration_ns; /* since the epoch; wall time covered */
};

/* The most that one window, or one recording of one event, may hold. */
#define PROFILE_LIMIT_BYTES ((size_t)32 << 20)

#define PROFILE_NO_ROOM UINT32_C(0x7fffffff)

/* pprof/model.h has the inside, for code that reads profiles. */
struct profile;

/* With the sample types of the event. */
struct profile *profile_new_for_event(enum event event, int64_t period);
/* With the sample types and period of another profile, and nothing else. */
struct profile *profile_new_like(const struct profile *model);
void profile_free(struct profile *profile);
struct profile_info *profile_info(struct profile *profile);

/* Bytes that are not UTF-8 become U+FFFD. */
uint32_t profile_string(struct profile *profile, const char *text);
/* For a label's key or value. Labels such as trace ids never end, so they get only part of the
 * limit: past it this returns PROFILE_NO_ROOM for new text, and profile_add leaves that label off.
 */
uint32_t profile_label_string(struct profile *profile, const char *text);
/* `system_name` is the mangled name or Java signature; it and `file` may be "". */
uint32_t profile_function(struct profile *profile, const char *name, const char *system_name,
			  const char *file);
/* The first mapping added is the main binary. */
uint32_t profile_mapping(struct profile *profile, const struct profile_mapping *mapping);
/* The stand-in mapping for frames of a kind that no file backs. */
uint32_t profile_kind_mapping(struct profile *profile, enum frame_kind kind);
/* The innermost inlined line is first. */
uint32_t profile_location(struct profile *profile, uint32_t mapping, uint64_t address,
			  const struct profile_line *lines, size_t line_count);
/* A location of kind FRAME_MARKER; `name` includes its brackets. */
uint32_t profile_marker(struct profile *profile, const char *name);
/* Sets a comment of the form "key: value", such as the command that was profiled. */
void profile_comment(struct profile *profile, const char *key, const char *value);

/* Adds one value for each sample type to a stack, leaf first. Returns 0, -ENOMEM, or -EOVERFLOW if
 * a total would pass 63 bits. */
int profile_add(struct profile *profile, const uint32_t *locations, size_t location_count,
		const struct profile_label *labels, size_t label_count, const int64_t *values);

/* The steps of profile_add, for a caller that remembers stacks and sets of labels. The locations go
 * on top of the stack `callers`, or of none; `depth` counts those of both. */
uint32_t profile_add_stack(struct profile *profile, uint32_t callers, const uint32_t *locations,
			   size_t count, size_t depth);
uint32_t profile_add_labels(struct profile *profile, const struct profile_label *labels,
			    size_t count);

/* Caps the profile's memory. Once it is full it stays so: builders return PROFILE_NO_ROOM for what
 * is new, which may be passed on like any id, and profile_add and profile_merge count stacks that
 * are new under [truncated]. Zero means no cap. */
void profile_set_limit(struct profile *profile, size_t bytes);
bool profile_is_full(const struct profile *profile);
size_t profile_memory(const struct profile *profile);

/* Adds every sample of `from` and widens the time range. A period or comment that `into` has
 * already stands. Refuses different sample types. */
int profile_merge(struct profile *into, const struct profile *from, struct error *error);
/* Widens the time that `into` covers. */
void profile_widen(struct profile_info *into, const struct profile_info *from);
/* Zeroes the inuse_* values. They are levels, not sums: do this before merging a later part. */
void profile_forget_levels(struct profile *profile);

/* Of the profile's main sample type. */
struct profile_totals {
	int64_t samples; /* the first sample type */
	int64_t all, broken, lost, unsampled;
};

struct profile_totals profile_totals(const struct profile *profile);
