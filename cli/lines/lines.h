/* lines.h - gives native frames their files, lines and inlined calls, from the binaries that a
 * profile names by build id. */
#pragma once

#include "platform/base/intern.h"
#include "platform/os/proc.h"
#include "pprof/bundle.h"

/* Zeroed, it has read no binary. It keeps them, for the next profile. */
struct lines {
	struct proc_path root; /* in front of every path; "" for none */
	bool tells_of_missing; /* binaries that have samples */
	struct intern build_ids;
	struct binary *binaries; /* by those - 1 */
	size_t capacity;
	bool has_new_ambiguity;
};

/* Replaces the profile. */
int lines_add(struct lines *lines, struct profile **profile, struct error *error);
/* A failure is only told, since the profiles are still worth having. */
void lines_add_to_all(struct lines *lines, struct bundle *bundle);
/* The same, by the files as that process sees them, for as long as it runs. */
void lines_add_from_process(pid_t pid, struct bundle *bundle);
void lines_clear(struct lines *lines);
