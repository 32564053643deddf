/* family.h - the profiles of a launched command and its descendants, and which file each gets. */
#pragma once

#include "cli/lines/lines.h"
#include "control/options/options.h"
#include "platform/base/map.h"
#include "pprof/bundle.h"

#include <sys/types.h>

struct member {
	pid_t pid;
	char name[32];
	struct bundle bundle;
	int64_t merged_cpu_ns; /* what has gone from its bundle to the family's */
	bool is_complete;      /* it sent its last rows, rather than vanishing */
	bool is_saved;
};

struct family_style {
	bool merges, adds_lines;
};

struct family {
	const struct options *options;
	pid_t first;
	struct map members; /* by pid */
	struct member
		*out_owner; /* gets `out` as it stands; chosen when the first file is written */
	unsigned files;
	bool time_is_up; /* for some member, so that the tree has run on unprofiled */
	struct family_style style;
	struct lines lines;
	struct member all; /* has the merged profiles */
};

/* Nanoseconds that the command has used. */
struct family_usage {
	uint64_t own, with_descendants; /* those that were waited for */
};

/* Finds or adds one. `name` is what it called itself, for it may be gone. NULL when out of memory.
 */
struct member *family_member(struct family *family, pid_t pid, const char *name);

/* A process may rename itself at any time. False if it has gone. */
bool family_read_name(struct member *member);

/* Takes over samples that follow the member's earlier ones. */
void family_add(struct family *family, struct member *member, struct bundle newest);
/* It has sent its last: at its end, or with `time_is_up` at that of its `duration`. */
void family_complete(struct family *family, struct member *member, bool time_is_up);

/* As collector_finish. */
int family_finish(struct family *family, struct family_usage usage, struct error *error);
