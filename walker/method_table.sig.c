#include "walker/method_table.h"

#include "base/hash.h"

struct cds_lfht *_Atomic method_table;
struct method_entry *_Atomic method_table_shortcuts[METHOD_TABLE_SHORTCUTS];

unsigned long method_table_hash(uintptr_t method)
{
	return hash_word(0, method);
}

struct method_entry *_Atomic *method_table_shortcut(uintptr_t method)
{
	return &method_table_shortcuts[method_table_hash(method) % METHOD_TABLE_SHORTCUTS];
}

static struct method_entry *by_shortcut(uintptr_t method)
{
	/* Pairs with the store in method_table_favour. */
	return atomic_load_explicit(method_table_shortcut(method), memory_order_acquire);
}

static int method_table_match(struct cds_lfht_node *node, const void *method)
{
	return ((const struct method_entry *)node)->print.method == (uintptr_t)method;
}

struct method_entry *method_table_get(uintptr_t method)
{
	/* Pairs with the store in method_table_add. */
	struct cds_lfht *table = atomic_load_explicit(&method_table, memory_order_acquire);
	struct method_entry *likely = by_shortcut(method);
	struct cds_lfht_iter found;

	if (likely && likely->print.method == method)
		return likely;
	if (!table)
		return NULL;
	cds_lfht_lookup(table, method_table_hash(method), method_table_match, (void *)method,
			&found);
	return (struct method_entry *)cds_lfht_iter_get_node(&found);
}

uint32_t method_table_find(struct guard *guard, uintptr_t method)
{
	const struct method_entry *entry = method_table_get(method);

	return entry && method_print_holds(guard, &entry->print) ? entry->id : 0;
}

void method_table_prefetch(uintptr_t method, unsigned round)
{
	if (round == 0) {
		__builtin_prefetch(method_table_shortcut(method));
		__builtin_prefetch((void *)method);
		return;
	}

	const struct method_entry *entry = by_shortcut(method);

	if (entry && round == 1) {
		__builtin_prefetch(&entry->print);
		__builtin_prefetch(&entry->id);
	} else if (entry && entry->print.method == method) {
		method_print_prefetch(&entry->print);
	}
}
