/* daemon.h - notices that a launched command has its work done by a JVM that was running before it,
 * as the client of a build tool does. No profile of the command shows that work. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

/* Zero it, and set `command`. */
struct daemon_watch {
	pid_t command, daemon;
	uint64_t daemon_cpu_ns; /* when it was found */
	uint64_t pause_ns;
};

/* Looks at whom the command is connected to. Returns when to look again, or zero for never. */
uint64_t daemon_look(struct daemon_watch *watch);
/* Says so if the daemon has used much CPU time beside the command's. */
void daemon_report(const struct daemon_watch *watch, uint64_t command_cpu_ns);
