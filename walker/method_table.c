#include "walker/method_table.h"

#include "walker/tables.h"

/* liburcu starts threads of its own to fill a table with more new buckets than this. */
enum {
	FIRST_BUCKETS = 1024,
	MAX_BUCKETS = 16384
};

bool method_table_add(struct method_entry *entry)
{
	unsigned long *buckets = &walker_tables->method_buckets;

	if (!method_table) {
		*buckets = FIRST_BUCKETS;
		method_table = cds_lfht_new_flavor(*buckets, *buckets, MAX_BUCKETS, 0,
						   &rcu_claims_flavor, NULL);
	}
	if (!method_table)
		return false;
	if (walker_tables->method_count >= *buckets && *buckets < MAX_BUCKETS)
		cds_lfht_resize(method_table, *buckets *= 2);
	cds_lfht_node_init(&entry->node);
	cds_lfht_add(method_table, method_table_hash(entry->print.method), &entry->node);
	method_table_favour(entry);
	walker_tables->method_count++;
	return true;
}

void method_table_favour(struct method_entry *entry)
{
	struct method_entry *_Atomic *shortcut = method_table_shortcut(entry->print.method);

	/* Not stored needlessly: that would take the line from the handlers' caches. */
	if (*shortcut != entry)
		*shortcut = entry;
}

void method_table_remove(struct method_entry *entry)
{
	struct method_entry *_Atomic *shortcut = method_table_shortcut(entry->print.method);

	if (*shortcut == entry)
		*shortcut = NULL;
	cds_lfht_del(method_table, &entry->node);
	walker_tables->method_count--;
}

void method_table_abandon(void)
{
	for (size_t i = 0; method_table && i < METHOD_TABLE_SHORTCUTS; i++)
		method_table_shortcuts[i] = NULL;
	method_table = NULL;
}
