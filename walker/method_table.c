#include "walker/method_table.h"

/* liburcu starts threads of its own to fill a table with more new buckets than this. */
enum {
	FIRST_BUCKETS = 1024,
	MAX_BUCKETS = 16384
};

static unsigned long buckets = FIRST_BUCKETS, count;

bool method_table_add(struct method_entry *entry)
{
	if (!method_table)
		method_table = cds_lfht_new_flavor(buckets, buckets, MAX_BUCKETS, 0,
						   &rcu_claims_flavor, NULL);
	if (!method_table)
		return false;
	if (count >= buckets && buckets < MAX_BUCKETS)
		cds_lfht_resize(method_table, buckets *= 2);
	cds_lfht_node_init(&entry->node);
	cds_lfht_add(method_table, method_table_hash(entry->print.method), &entry->node);
	method_table_favour(entry);
	count++;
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
	count--;
}
