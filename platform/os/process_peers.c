#include "platform/os/process_peers.h"

#include "platform/os/clock.h"
#include "platform/os/proc.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

struct process_times process_times_of(pid_t pid)
{
	enum {
		NAME = 2,
		FIRST_CPU = 14,
		LAST_CPU = 17,
		STARTED = 22,
	};
	char path[32], line[1024];
	struct process_times times = { 0 };

	snprintf(path, sizeof(path), "/proc/%d/stat", pid);

	char *rest = proc_read_text(path, line, sizeof(line)) ? strrchr(line, ')') : NULL;

	for (int field = NAME; rest && field <= STARTED; field++) {
		uint64_t ticks = strtoull(strsep(&rest, " "), NULL, 10);

		if (field >= FIRST_CPU && field <= LAST_CPU)
			times.cpu_ns += ticks * (SECOND / getauxval(AT_CLKTCK));
		else if (field == STARTED)
			times.started = ticks;
	}
	return times;
}

struct listing {
	int folder;
	struct map *inodes;
};

static void add_if_socket(long fd, void *context)
{
	static const char prefix[] = "socket:[";
	const struct listing *listing = context;
	char name[24], target[32] = "";

	snprintf(name, sizeof(name), "%ld", fd);
	if (readlinkat(listing->folder, name, target, sizeof(target) - 1) > 0 &&
	    strncmp(target, prefix, strlen(prefix)) == 0)
		map_put(listing->inodes, strtoull(target + strlen(prefix), NULL, 10),
			listing->inodes);
}

void process_list_sockets(pid_t pid, struct map *inodes)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d/fd", pid);

	struct listing listing = { open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC), inodes };

	if (listing.folder < 0)
		return;
	proc_list_numbers(listing.folder, add_if_socket, &listing);
	close(listing.folder);
}

static bool add_if_local(char *line, void *ports)
{
	char own[33], own_port[5], peer[33], peer_port[5], inode[21];

	if (sscanf(line, "%*s %32[^:]:%4s %32[^:]:%4s %*s %*s %*s %*s %*s %*s %20s", own, own_port,
		   peer, peer_port, inode) == 5 &&
	    strcmp(own, peer) == 0 && strcmp(inode, "0") != 0)
		map_put(ports, strtoull(inode, NULL, 10),
			(void *)(strtoul(own_port, NULL, 16) << 16 | strtoul(peer_port, NULL, 16)));
	return true;
}

void process_list_connections(struct map *ports)
{
	proc_read_lines("/proc/net/tcp", add_if_local, ports);
	proc_read_lines("/proc/net/tcp6", add_if_local, ports);
}
