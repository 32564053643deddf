/* method_table.h - from a VM method to an id of ours that never dangles. */
#pragma once

#include "walker/hotspot/method.h"
#include "walker/rcu.h"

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
/* Makes the entry quicker to find, at the expense of any other that shares its shortcut. */
void method_table_favour(struct method_entry *entry);
/* Empties the table, and frees nothing. */
void method_table_abandon(void);

/* Shared by the two sides. */
enum {
	METHOD_TABLE_SHORTCUTS = 8192
};
extern struct method_entry *_Atomic method_table_shortcuts[METHOD_TABLE_SHORTCUTS];
extern struct cds_lfht *_Atomic method_table;
unsigned long method_table_hash(uintptr_t method);
/* liburcu's table is a list, whose nodes can only be fetched one after another. */
struct method_entry *_Atomic *method_table_shortcut(uintptr_t method);
