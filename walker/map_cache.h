/* map_cache.h - from a call site to its frame size and its decoded inline chain, in one cache line.
 *
 * A handler runs with cold caches, and decoding a site from the VM's data takes a dozen misses. */
#pragma once

#include "walker/hotspot/layout.h"
#include "walker/java_trace.h"

#include <stdatomic.h>

enum {
	MAP_CACHE_MAX_ID = (1 << 22) - 1
};

struct map_answer {
	uint32_t id;
	uintptr_t frame_size; /* bytes */
};

/* Context: signal, holding a ring claim. A hit is checked against the live code. */
bool map_cache_find(uintptr_t pc, enum site_kind kind, struct map_answer *answer);

/* Context: as above. For OpenJ9, whose code has no id: the walk has found the metadata, and so the
 * stamp that an entry must have. Entries for code that has gone stay until the cache is crowded. */
bool map_cache_find_stamped(uintptr_t pc, enum site_kind kind, uint32_t stamp,
			    struct map_answer *answer);

/* Context: as above. Unchecked, and zero on a miss. Asks for the cache lines that come next. */
uintptr_t map_cache_guess_frame_size(uintptr_t pc);
/* Context: as above. Asks for the entries of these results of map_cache_key. */
void map_cache_prefetch(const uint32_t *keys, size_t count);

/* Context: the consumer. */

/* False once the VM has freed the site's code. */
bool map_cache_site_is_live(const struct trace_site *site);
/* False if the site does not fit an entry, its code is gone, or memory is short. */
bool map_cache_add(const struct trace_site *site, uint32_t id);
/* Drops the entries of code that the VM has freed, or all of them, and passes on their ids. */
void map_cache_sweep(bool everything, void (*dropped)(uint32_t id, void *context), void *context);

/* The rest is shared by the two sides. An entry is written once, key last, and never changed:
 * the consumer drops entries by publishing a new table. */
struct map_cache_entry {
	_Atomic uint32_t key; /* from map_cache_key */
	uint32_t compile_id;
	uint64_t id : 22, frame_words : 16, offset_in_nmethod : 26;
};

struct map_cache {
	uint32_t mask, count;
	_Alignas(64) struct map_cache_entry entries[];
};

extern struct map_cache *_Atomic map_cache_current;

/* The code cache is at most 2 GiB. */
#define MAP_CACHE_UNSURE_FRAME (UINT32_C(1) << 31)

/* Sites whose frame may be half built are kept apart from return addresses. */
static inline uint32_t map_cache_key(uintptr_t pc, enum site_kind kind)
{
	return (uint32_t)(pc - hotspot.code.start) |
	       (kind >= SITE_IN_CALL ? MAP_CACHE_UNSURE_FRAME : 0);
}

static inline uint32_t map_cache_home(const struct map_cache *cache, uint32_t key)
{
	return (uint32_t)(key * UINT64_C(0x9e3779b97f4a7c15) >> 40) & cache->mask;
}

/* Context: signal. */
bool map_cache_entry_is_live(const struct map_cache_entry *entry, uint32_t key);
