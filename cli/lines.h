/* lines.h - gives native frames their files, lines and inlined calls, from the binaries that a
 * profile names by build id. */
#pragma once

#include "base/intern.h"
#include "os/proc.h"
#include "pprof/bundle.h"

/* Zeroed, it has read no binary. It keeps them, for the next profile. */
struct lines {
	struct proc_path root; /* in front of every path; "" for none */
	struct intern build_ids;
	struct binary *binaries; /* by those - 1 */
	size_t capacity;
};

/* Replaces the profile. It says so if a binary that has samples is not to be found. */
int lines_add(struct lines *lines, struct profile **profile, struct error *error);
/* A failure is only told, since the profiles are still worth having. */
void lines_add_to_all(struct lines *lines, struct bundle *bundle);
void lines_clear(struct lines *lines);
