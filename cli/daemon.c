#include "cli/daemon.h"

#include "cli/attach/jvm.h"
#include "cli/cli.h"
#include "platform/os/process_peers.h"

#define FIRST_PAUSE (100 * MILLISECOND)
/* The pauses grow to this in about a minute, and then it stops looking. */
#define LAST_PAUSE (10 * SECOND)
#define LEAST_WORK (200 * MILLISECOND)

struct search {
	struct map ports;
	struct map far_ends; /* a set of pairs of ports, as the command's peers have them */
	uint64_t started;
	pid_t found;
};

static void consider(long pid, void *context)
{
	struct search *search = context;
	struct map sockets = { 0 };
	struct process process;
	struct error unused;

	if (search->found || process_times_of((pid_t)pid).started >= search->started)
		return;
	process_list_sockets((pid_t)pid, &sockets);
	map_for_each(entry, &sockets) {
		uintptr_t ports = (uintptr_t)map_get(&search->ports, entry->key);

		if (!ports || !map_get(&search->far_ends, ports) ||
		    process_open(&process, (pid_t)pid, &unused))
			continue;
		if (process_maps(&process, JVM_LIBRARY, NULL, 0) > 0)
			search->found = (pid_t)pid;
		process_close(&process);
	}
	map_clear(&sockets);
}

static pid_t find_daemon(pid_t command)
{
	struct search search = { .started = process_times_of(command).started };
	struct map sockets = { 0 };

	process_list_sockets(command, &sockets);
	if (sockets.count)
		process_list_connections(&search.ports);
	map_for_each(entry, &sockets) {
		uintptr_t ports = (uintptr_t)map_get(&search.ports, entry->key);

		if (ports)
			map_put(&search.far_ends, (ports & 0xffff) << 16 | ports >> 16, &search);
	}
	if (search.far_ends.count)
		process_list(consider, &search);
	map_clear(&sockets);
	map_clear(&search.ports);
	map_clear(&search.far_ends);
	return search.found;
}

uint64_t daemon_look(struct daemon_watch *watch)
{
	if (watch->pause_ns)
		watch->daemon = find_daemon(watch->command);
	if (watch->daemon)
		watch->daemon_cpu_ns = process_times_of(watch->daemon).cpu_ns;
	watch->pause_ns = watch->pause_ns + watch->pause_ns / 6 ?: FIRST_PAUSE;
	return watch->daemon || watch->pause_ns > LAST_PAUSE
		       ? 0
		       : clock_ns(CLOCK_MONOTONIC) + watch->pause_ns;
}

void daemon_report(const struct daemon_watch *watch, uint64_t command_cpu_ns)
{
	uint64_t now_ns = watch->daemon ? process_times_of(watch->daemon).cpu_ns : 0;
	uint64_t used_ns = now_ns > watch->daemon_cpu_ns ? now_ns - watch->daemon_cpu_ns : 0;

	if (used_ns >= LEAST_WORK && used_ns >= command_cpu_ns / 4)
		cli_say("the command talked to a JVM that was already running, process %d, which "
			"used "
			"%.1f s of CPU time that is not in the profile. Profile that with -p %d, "
			"or "
			"turn the daemon off, as --no-daemon does for Gradle",
			watch->daemon, (double)used_ns / (double)SECOND, watch->daemon);
}
