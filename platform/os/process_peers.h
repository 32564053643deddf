/* process_peers.h - which processes talk to each other, and what they have used.
 * Context: the command line. */
#pragma once

#include "platform/base/map.h"

#include <sys/types.h>

/* Zeroes for a process that is gone. */
struct process_times {
	uint64_t started; /* in ticks since the boot */
	uint64_t cpu_ns;  /* with that of the children that it has waited for */
};

struct process_times process_times_of(pid_t pid);
/* Adds the inodes of its sockets to a set. */
void process_list_sockets(pid_t pid, struct map *inodes);
/* For TCP within this machine: maps each end's inode to its own port << 16 | its peer's. */
void process_list_connections(struct map *ports);
