#include "walker/map_cache.h"

#include "platform/arch/hot.h"
#include "walker/hotspot/blob.h"
#include "walker/hotspot/layout.h"

struct map_cache *_Atomic map_cache_current;

/* The VM never unmaps code heap that it has used, and never gives out a compile id twice. A freed
 * nmethod can keep its id while its tail is reused, but then its block is marked as unused. */
bool map_cache_entry_is_live(const struct map_cache_entry *entry, uint32_t key)
{
	uintptr_t nmethod =
		hotspot.code.start + (key & ~MAP_CACHE_UNSURE_FRAME) - entry->offset_in_nmethod;

	return !hotspot.code.start ||
	       (*(const volatile uint32_t *)(nmethod + hotspot.compile_id) == entry->compile_id &&
		*(const volatile uint8_t *)(nmethod - hotspot.block_size + hotspot.block_used) ==
			1);
}

/* The entry for a key: the first, or with `must_be_live` the first whose code is still there. A
 * `stamp` that is not zero must be the entry's too. */
static inline const struct map_cache_entry *probe(uint32_t key, bool must_be_live, uint32_t stamp)
{
	/* Pairs with the release in publish. */
	const struct map_cache *cache =
		atomic_load_explicit(&map_cache_current, memory_order_acquire);

	if (!cache)
		return NULL;
	for (uint32_t at = map_cache_home(cache, key);; at = (at + 1) & cache->mask) {
		const struct map_cache_entry *entry = &cache->entries[at];
		/* Pairs with the release in insert: the entry is whole. */
		uint32_t held = atomic_load_explicit(&entry->key, memory_order_acquire);

		if (!held)
			return NULL;
		if (held == key && (!stamp || entry->compile_id == stamp) &&
		    (!must_be_live || map_cache_entry_is_live(entry, key)))
			return entry;
	}
}

bool map_cache_find(uintptr_t pc, enum site_kind kind, struct map_answer *answer)
{
	const struct map_cache_entry *entry = probe(map_cache_key(pc, kind), true, 0);

	if (entry)
		*answer = (struct map_answer){ entry->id, entry->frame_words * sizeof(uintptr_t) };
	return entry;
}

bool map_cache_find_stamped(uintptr_t pc, enum site_kind kind, uint32_t stamp,
			    struct map_answer *answer)
{
	const struct map_cache_entry *entry =
		stamp ? probe(map_cache_key(pc, kind), false, stamp) : NULL;

	if (entry)
		*answer = (struct map_answer){ .id = entry->id };
	return entry;
}

uintptr_t map_cache_guess_frame_size(uintptr_t pc)
{
	const struct map_cache_entry *entry = probe(map_cache_key(pc, SITE_SAFEPOINT), false, 0);

	if (!entry) {
		blob_prefetch(pc);
		return 0;
	}

	uintptr_t nmethod = pc - entry->offset_in_nmethod;

	__builtin_prefetch((void *)(nmethod + hotspot.compile_id));
	__builtin_prefetch((void *)(nmethod - hotspot.block_size));
	return entry->frame_words * sizeof(uintptr_t);
}

EVERY_SAMPLE void map_cache_prefetch(const uint32_t *keys, size_t count)
{
	/* Pairs with the release in publish. */
	const struct map_cache *cache =
		atomic_load_explicit(&map_cache_current, memory_order_acquire);

	for (size_t i = 0; cache && i < count; i++)
		__builtin_prefetch(&cache->entries[map_cache_home(cache, keys[i])]);
}
