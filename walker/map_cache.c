#include "walker/map_cache.h"

#include "platform/base/array.h"
#include "walker/hotspot/layout.h"
#include "walker/rcu.h"

#include <stdlib.h>
#include <string.h>

enum {
	MIN_ENTRIES = 1024
};

static struct map_cache *allocate(uint32_t entries)
{
	size_t size = sizeof(struct map_cache) + entries * sizeof(struct map_cache_entry);
	struct map_cache *cache = aligned_alloc(_Alignof(struct map_cache), size);

	if (cache) {
		memset(cache, 0, size);
		cache->mask = entries - 1;
	}
	return cache;
}

static void insert(struct map_cache *cache, const struct map_cache_entry *entry, uint32_t key)
{
	uint32_t at = map_cache_home(cache, key);

	while (cache->entries[at].key)
		at = (at + 1) & cache->mask;
	cache->entries[at].compile_id = entry->compile_id;
	cache->entries[at].id = entry->id;
	cache->entries[at].frame_words = entry->frame_words;
	cache->entries[at].offset_in_nmethod = entry->offset_in_nmethod;
	/* Pairs with map_cache_find's acquire. */
	atomic_store_explicit(&cache->entries[at].key, key, memory_order_release);
	cache->count++;
}

static void release(void *object)
{
	struct map_cache *cache = object;

	array_give_back(cache, (cache->mask + 1) * sizeof(*cache->entries));
}

static void publish(struct map_cache *cache)
{
	/* Pairs with map_cache_find's acquire. */
	struct map_cache *old =
		atomic_exchange_explicit(&map_cache_current, cache, memory_order_release);

	if (old)
		rcu_retire(old, release);
}

static bool grow(void)
{
	const struct map_cache *old = map_cache_current;
	struct map_cache *grown = allocate(old ? 2 * (old->mask + 1) : MIN_ENTRIES);

	if (!grown)
		return false;
	for (uint32_t at = 0; old && at <= old->mask; at++)
		if (old->entries[at].key)
			insert(grown, &old->entries[at], old->entries[at].key);
	publish(grown);
	return true;
}

bool map_cache_site_is_live(const struct trace_site *site)
{
	struct map_cache_entry entry = { .compile_id = site->compile_id,
					 .offset_in_nmethod = site->pc - site->nmethod };

	/* What the caller has read of the code comes before this look at whether it was there. */
	atomic_thread_fence(memory_order_acquire);
	return entry.offset_in_nmethod == site->pc - site->nmethod && site->compile_id &&
	       map_cache_entry_is_live(&entry, map_cache_key(site->pc, site->kind));
}

bool map_cache_add(const struct trace_site *site, uint32_t id)
{
	const struct map_cache *cache = map_cache_current;
	uint32_t key = map_cache_key(site->pc, site->kind);
	struct map_cache_entry entry = { .compile_id = site->compile_id,
					 .id = id,
					 .frame_words = site->frame_size / sizeof(uintptr_t),
					 .offset_in_nmethod = site->pc - site->nmethod };

	if (entry.id != id || !entry.frame_words ||
	    entry.frame_words * sizeof(uintptr_t) != site->frame_size ||
	    !map_cache_site_is_live(site))
		return false;
	/* At most half full, so that a probe seldom leaves its cache line. */
	if ((!cache || cache->count > cache->mask / 2) && !grow())
		return false;
	insert(map_cache_current, &entry, key);
	return true;
}

static uint32_t count_live(const struct map_cache *cache)
{
	uint32_t live = 0;

	for (uint32_t at = 0; at <= cache->mask; at++)
		live += cache->entries[at].key &&
			map_cache_entry_is_live(&cache->entries[at], cache->entries[at].key);
	return live;
}

void map_cache_sweep(bool everything, void (*dropped)(uint32_t id, void *context), void *context)
{
	const struct map_cache *old = map_cache_current;
	uint32_t live = old && !everything ? count_live(old) : 0, entries = MIN_ENTRIES;

	if (!old || live == old->count)
		return;
	while (entries / 2 <= live)
		entries *= 2;

	struct map_cache *swept = allocate(entries);

	if (!swept)
		return;
	for (uint32_t at = 0; at <= old->mask; at++) {
		const struct map_cache_entry *entry = &old->entries[at];

		if (entry->key && swept->count < live && map_cache_entry_is_live(entry, entry->key))
			insert(swept, entry, entry->key);
		else if (entry->key)
			dropped(entry->id, context);
	}
	publish(swept);
}
