/* pauses.h - the times at which a whole process stood still. Context: as for the profile.
 *
 * The profile of each event has them all, so merging keeps one of each start and pid. */
#pragma once

#include "platform/base/intern.h"

#include <stdbool.h>

struct profile;
struct time_range;

/* Files hold these numbers. */
enum pause_kind {
	PAUSE_SAFEPOINT,
	PAUSE_COLLECTION, /* a safepoint for the garbage collector */
	PAUSE_THROTTLING, /* the cgroup had used up its CPU quota */
	PAUSE_KINDS,
};

/* Each is an int64_t that is never negative. Zero stands for a figure that is not known. */
#define PAUSE_NUMBERS(NUMBER)                                                                      \
	NUMBER(start_ns) /* since the epoch */                                                     \
	NUMBER(duration_ns)                                                                        \
	NUMBER(count) /* above one, it stands for many, and its times are their sums */            \
	NUMBER(kind)  /* enum pause_kind */                                                        \
	NUMBER(pid)                                                                                \
	NUMBER(reaching_ns)  /* the first part of the duration, until every thread had stopped */  \
	NUMBER(throttled_ns) /* as the cgroup counts it, for each CPU */                           \
	NUMBER(heap_before)  /* bytes in use */                                                    \
	NUMBER(heap_after)

struct pause {
#define DECLARE(name) int64_t name;
	PAUSE_NUMBERS(DECLARE)
#undef DECLARE
	uint32_t operation, cause; /* in `texts` */
};

/* A zeroed one is empty. */
struct pauses {
	struct intern keys, texts;
	struct pause *all; /* as many as `keys` */
	size_t capacity;
};

static inline const char *pauses_text(const struct pauses *pauses, uint32_t text)
{
	return text ? intern_key(&pauses->texts, text) : "";
}

#define pauses_for_each(each, pauses)                                                              \
	for (const struct pause *(each) = (pauses)->all;                                           \
	     (each) && (each) < (pauses)->all + (pauses)->keys.count; (each)++)

/* For one that is not trusted. */
bool pause_is_sound(const struct pause *pause);

/* These three return false when out of memory. The texts replace those in `pause`. */
bool pauses_add(struct pauses *pauses, struct pause pause, const char *operation,
		const char *cause);
/* Those that touch the range, which may be NULL. */
bool pauses_merge(struct pauses *into, const struct pauses *from, const struct time_range *range);
/* Fills `into` with the `most` longest, and one for each operation that stands for the rest. */
bool pauses_summarise(const struct pauses *from, size_t most, struct pauses *into);

/* Keeps a profile's pauses within its limit. */
void pauses_tidy(struct profile *profile);

size_t pauses_memory(const struct pauses *pauses);
void pauses_clear(struct pauses *pauses);
