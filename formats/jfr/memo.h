/* memo.h - remembers an id for each key of a few words. Context: thread.
 *
 * It is asked for every frame and event of a file, so a key lies in its slot: one cache miss. */
#pragma once

#include "platform/base/hash.h"

#include <stdbool.h>

/* A zeroed one is empty. All calls on one give the same number of words. */
struct jfr_memo {
	uint64_t *slots; /* a key, and then an id or zero */
	size_t mask, count;
};

static inline uint64_t jfr_memo_hash(const uint64_t *key, size_t words)
{
	uint64_t hash = 0;

	for (size_t i = 0; i < words; i++)
		hash = hash_word(hash, key[i]);
	return hash;
}

static inline void jfr_memo_prefetch(const struct jfr_memo *memo, const uint64_t *key, size_t words)
{
	if (!memo->slots)
		return;

	const uint64_t *slot = memo->slots + (jfr_memo_hash(key, words) & memo->mask) * (words + 1);

	__builtin_prefetch(slot);
	__builtin_prefetch(slot + words);
}

static inline uint64_t *jfr_memo_slot(const struct jfr_memo *memo, const uint64_t *key,
				      size_t words)
{
	for (uint64_t hash = jfr_memo_hash(key, words);; hash++) {
		uint64_t *slot = memo->slots + (hash & memo->mask) * (words + 1), differs = 0;

		for (size_t i = 0; i < words; i++)
			differs |= slot[i] ^ key[i];
		if (!differs || !slot[words])
			return slot;
	}
}

/* Zero if it is not there. */
static inline uint32_t jfr_memo_get(const struct jfr_memo *memo, const uint64_t *key, size_t words)
{
	return memo->slots ? (uint32_t)jfr_memo_slot(memo, key, words)[words] : 0;
}

/* Of a key that is not there. False when out of memory. */
bool jfr_memo_put(struct jfr_memo *memo, const uint64_t *key, size_t words, uint32_t id);
