#include "walker/method_table.h"

#include "walker/openj9/method.h"

struct cds_lfht *_Atomic method_table;
_Atomic uint64_t method_table_removals;
struct method_index_line method_index[METHOD_INDEX_LINES];

/* The first entry with the method's tag, which may be another method's. */
static struct method_entry *likely_entry(uintptr_t method)
{
	struct method_index_line *line = method_index_line_of(method);
	uint16_t tag = method_index_tag(method);
	unsigned found = METHOD_INDEX_WAYS;

	/* Relaxed: the entry is checked. */
	for (unsigned way = METHOD_INDEX_WAYS; way-- > 0;)
		found = atomic_load_explicit(&line->tags[way], memory_order_relaxed) == tag ? way
											    : found;
	/* Pairs with the store in add_to_index. */
	return found < METHOD_INDEX_WAYS
		       ? atomic_load_explicit(&line->entries[found], memory_order_acquire)
		       : NULL;
}

static int method_table_match(struct cds_lfht_node *node, const void *method)
{
	return ((const struct method_entry *)node)->print.method == (uintptr_t)method;
}

struct method_entry *method_table_get(uintptr_t method)
{
	/* Pairs with the store in method_table_add. */
	struct cds_lfht *table = atomic_load_explicit(&method_table, memory_order_acquire);
	struct method_entry *likely = likely_entry(method);
	struct cds_lfht_iter found;

	if (likely && likely->print.method == method)
		return likely;
	if (!table || (!likely && !method_index_line_of(method)->left_out))
		return NULL;
	cds_lfht_lookup(table, method_table_hash(method), method_table_match, (void *)method,
			&found);
	return (struct method_entry *)cds_lfht_iter_get_node(&found);
}

uint32_t method_table_find(struct guard *guard, uintptr_t method)
{
	const struct method_entry *entry = method_table_get(method);

	if (!entry)
		return 0;
	/* Only HotSpot's prints have a pool. */
	return (entry->print.pool ? method_print_holds(guard, &entry->print)
				  : openj9_method_print_holds(guard, &entry->print))
		       ? entry->id
		       : 0;
}

void method_table_prefetch(uintptr_t method, unsigned round)
{
	if (round == 0) {
		__builtin_prefetch(method_index_line_of(method));
		__builtin_prefetch((void *)method);
		return;
	}

	const struct method_entry *entry = likely_entry(method);

	if (entry && round == 1) {
		__builtin_prefetch(&entry->print);
		__builtin_prefetch(&entry->id);
	} else if (entry && entry->print.method == method) {
		method_print_prefetch(&entry->print);
	}
}
