/* translation.h - gives a dictionary's entries the ids that they have somewhere else: in a profile,
 * a journal or the next dictionary. Each entry is passed on once, after those that it refers to.
 * Context: thread. */
#pragma once

#include "consumer/log/dictionary.h"

/* `refs` are the entry's, translated. Returns zero on failure. */
typedef uint32_t translate_fn(const struct entry *entry, const uint32_t *refs, void *context);

/* A zeroed one knows no entry. It starts afresh when it meets another generation. */
struct translation {
	uint64_t generation;
	uint32_t *ids, *pending;
	size_t count, capacity, pending_capacity;
	bool has_failed; /* stays set */
};

/* Zero for the id zero, and on failure. */
uint32_t translation_of(struct translation *translation, const struct dictionary *dictionary,
			uint32_t id, translate_fn *translate, void *context);

void translation_clear(struct translation *translation);
