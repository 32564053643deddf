/* perf_map.h - /tmp/perf-PID.map, where runtimes such as Node.js and Python list the code that they
 * generate. Context: the consumer. */
#pragma once

#include "platform/base/map.h"
#include "platform/os/proc.h"

/* A zeroed one has not looked for the file yet. */
struct perf_map {
	char path[32];
	uint64_t inode, read_to, next_look_ns, last_id;
	struct map pages; /* each to the list of the entries that touch it */
	/* V8 maps its own routines again beside what it generates, and lists only the first. */
	struct proc_twin twin;
	uint64_t next_twin_search_ns;
};

struct perf_map_entry {
	struct perf_map_entry *next;
	uint64_t id; /* never reused */
	uintptr_t start, end;
	char name[];
};

/* The newest that holds the address, or NULL. It is valid until the next call. */
const struct perf_map_entry *perf_map_find(struct perf_map *map, uintptr_t pc);

/* The same, without looking for new lines. */
bool perf_map_lists(const struct perf_map *map, uintptr_t pc);

enum perf_map_prologue {
	PERF_MAP_NO_PROLOGUE, /* or in the middle of it */
	PERF_MAP_BEFORE_PROLOGUE,
	PERF_MAP_AFTER_PROLOGUE,
};

/* Where a pc of that function is, beside the code that sets up its frame pointer. */
enum perf_map_prologue perf_map_place_of(const struct perf_map *map,
					 const struct perf_map_entry *entry, uintptr_t pc);
