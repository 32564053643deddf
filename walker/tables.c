#include "walker/tables.h"

#include "walker/map_cache.h"
#include "walker/method_table.h"
#include "walker/native/tables.h"

struct walker_tables *walker_tables;

void walker_tables_use(struct walker_tables *tables, struct ringbuf *readers)
{
	tables->abandoned[0] = native_tables.directory;
	tables->abandoned[1] = rules_entries(native_tables.rules);
	native_tables.directory = NULL;
	native_tables.rules = 0;
	map_cache_current = NULL;
	method_table_abandon();
	tables->retirement.readers = readers;
	walker_tables = tables;
}
