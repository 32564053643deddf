/* tables.h - the writer's side of the walker's tables. Context: the consumer.
 *
 * Handlers and liburcu's callbacks carry no argument, so one set at a time is in use. */
#pragma once

#include "platform/base/map.h"
#include "ringbuf/ringbuf.h"
#include "walker/native/kallsyms.h"

struct walker_tables {
	struct retirement {
		struct ringbuf *readers;
		struct retired *items;
		size_t count, capacity;
	} retirement;

	/* A retired module stays in by_id until the records that name it have been read. */
	struct module_table {
		struct map by_id, by_fingerprint;
		struct module *main, *released;
		bool directory_is_stale;
		const char *const *heeded_paths;
		uint32_t last_id;
		uint64_t last_public_id, next_sweep_ns;
	} modules;

	struct miss_queue {
		struct miss *items;
		size_t count, capacity;
	} misses;

	struct open_strings {
		const struct symbols *symbols; /* NULL while no file is open */
		int fd;
	} open_strings;

	const void *abandoned[2]; /* so that a leak checker in the host does not report them */
	size_t rules_used;
	unsigned long method_buckets, method_count;
	struct kallsyms kernel;
	bool has_read_kernel;
};

extern struct walker_tables *walker_tables;

/* Puts zeroed tables in use, while no handler runs. Any earlier ones are abandoned: in the child of
 * a fork they may be half changed. With no `readers`, grace periods are empty. */
void walker_tables_use(struct walker_tables *tables, struct ringbuf *readers);
