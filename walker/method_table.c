#include "walker/method_table.h"

#include "walker/tables.h"

#include <string.h>

/* liburcu starts threads of its own to fill a table with more new buckets than this. */
enum {
	FIRST_BUCKETS = 1024,
	MAX_BUCKETS = 16384
};

static void add_to_index(struct method_entry *entry)
{
	struct method_index_line *line = method_index_line_of(entry->print.method);

	for (unsigned way = 0; way < METHOD_INDEX_WAYS; way++) {
		if (!line->tags[way]) {
			line->entries[way] = entry;
			line->tags[way] = method_index_tag(entry->print.method);
			return;
		}
	}
	line->left_out++;
}

static void remove_from_index(const struct method_entry *entry)
{
	struct method_index_line *line = method_index_line_of(entry->print.method);

	for (unsigned way = 0; way < METHOD_INDEX_WAYS; way++) {
		if (line->entries[way] == entry) {
			line->tags[way] = 0;
			line->entries[way] = NULL;
			return;
		}
	}
	line->left_out--;
}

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
	add_to_index(entry);
	walker_tables->method_count++;
	return true;
}

void method_table_remove(struct method_entry *entry)
{
	remove_from_index(entry);
	cds_lfht_del(method_table, &entry->node);
	method_table_removals++;
	walker_tables->method_count--;
}

void method_table_abandon(void)
{
	if (method_table)
		memset(method_index, 0, sizeof(method_index));
	method_table = NULL;
	method_table_removals++;
}
