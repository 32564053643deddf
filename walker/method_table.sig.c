#include "walker/method_table.h"

#include "base/hash.h"

struct cds_lfht *_Atomic method_table;

unsigned long method_table_hash(uintptr_t method)
{
	return hash_word(0, method);
}

static int method_table_match(struct cds_lfht_node *node, const void *method)
{
	return ((const struct method_entry *)node)->print.method == (uintptr_t)method;
}

struct method_entry *method_table_get(uintptr_t method)
{
	/* Pairs with the store in method_table_add. */
	struct cds_lfht *table = atomic_load_explicit(&method_table, memory_order_acquire);
	struct cds_lfht_iter found;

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
