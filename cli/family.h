/* family.h - the profiles of a launched command and its descendants, and which file each gets. */
#pragma once

#include "base/map.h"
#include "control/bundle.h"
#include "options/options.h"

struct member {
	pid_t pid;
	char name[32];
	struct bundle bundle;
	bool is_complete; /* it sent its last slice, rather than vanishing */
	bool is_saved;
};

struct family {
	const struct options *options;
	pid_t first;
	struct map members; /* by pid */
	struct member
		*namesake; /* gets `out` as it stands; chosen when the first file is written */
	unsigned files;
};

/* Finds or adds one, and brings its name up to date. NULL when out of memory. */
struct member *family_member(struct family *family, pid_t pid);

/* For one whose `duration` is over while the command runs on. */
void family_save_early(struct family *family, struct member *member);

/* As collector_finish. */
int family_finish(struct family *family, uint64_t cpu_ns, struct error *error);
