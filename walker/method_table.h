/* method_table.h - from a VM method to an id of ours that never dangles. */
#pragma once

#include "platform/base/hash.h"
#include "walker/hotspot/method.h"
#include "walker/rcu.h"

#include <stdalign.h>
#include <stdatomic.h>
#include <urcu/rculfhash.h>

struct method_entry {
	struct cds_lfht_node node;
	struct method_print print;
	uint32_t id;
};

/* Context: signal, holding a ring claim. Zero on a miss; a hit is checked against the VM. */
uint32_t method_table_find(struct guard *guard, uintptr_t method);

/* Context: as above. Each round asks for more of the cache lines that a find would wait for. */
enum {
	METHOD_TABLE_PREFETCH_ROUNDS = 3
};
void method_table_prefetch(uintptr_t method, unsigned round);

/* Context: the consumer, which owns the entries and retires those that it removes. */

struct method_entry *method_table_get(uintptr_t method);
bool method_table_add(struct method_entry *entry);
void method_table_remove(struct method_entry *entry);
/* Empties the table, and frees nothing. */
void method_table_abandon(void);

/* Shared by the two sides. liburcu's table is a list, whose nodes can only be fetched one after
 * another. So most finds, and most misses, end in the one cache line of an index. */
enum {
	METHOD_INDEX_LINES = 2048,
	METHOD_INDEX_WAYS = 6,
};

struct method_index_line {
	alignas(ARCH_CACHE_LINE) struct method_entry *_Atomic entries[METHOD_INDEX_WAYS];
	_Atomic uint16_t tags[METHOD_INDEX_WAYS];
	_Atomic uint32_t left_out; /* entries for which it had no room */
};

extern struct method_index_line method_index[METHOD_INDEX_LINES];
extern struct cds_lfht *_Atomic method_table;
extern _Atomic uint64_t method_table_removals;

static inline unsigned long method_table_hash(uintptr_t method)
{
	return hash_word(0, method);
}

static inline struct method_index_line *method_index_line_of(uintptr_t method)
{
	return &method_index[method_table_hash(method) % METHOD_INDEX_LINES];
}

/* Never zero, which marks a free way. */
static inline uint16_t method_index_tag(uintptr_t method)
{
	return (uint16_t)(method_table_hash(method) / METHOD_INDEX_LINES) | 1;
}
