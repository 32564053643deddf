#include "platform/os/throttling.h"

#include "platform/os/clock.h"
#include "platform/os/proc.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define MOUNTS "/sys/fs/cgroup"
#define FIND_EVERY (2 * SECOND)
#define READ_EVERY (500 * MILLISECOND)

enum {
	FOLDER_SIZE = 480
};

struct group {
	char folder[FOLDER_SIZE];
	size_t root_length;
	bool is_version_1;
};

/* A line is a number, controllers and a path. Version 2 names no controllers. */
static bool take_line(char *line, void *context)
{
	struct group *group = context;
	char *rest = line;

	strsep(&rest, ":");

	char *controllers = strsep(&rest, ":");
	bool is_version_2 = rest && !*controllers;

	for (const char *name; rest && (name = strsep(&controllers, ","));)
		group->is_version_1 |= strcmp(name, "cpu") == 0;
	if (group->is_version_1 || is_version_2) {
		const char *root = group->is_version_1 ? MOUNTS "/cpu" : MOUNTS;

		group->root_length = strlen(root);
		snprintf(group->folder, sizeof(group->folder), "%s%s", root, rest);
	}
	return !group->is_version_1;
}

static bool read_file(const struct group *group, const char *name, char *text, size_t size)
{
	char path[FOLDER_SIZE + 32];

	snprintf(path, sizeof(path), "%s/%s", group->folder, name);
	return proc_read_text(path, text, size);
}

/* Without one, version 1 has -1 and version 2 "max". */
static bool read_quota(const struct group *group, struct throttling_watch *watch)
{
	char text[64], *period = text;
	long long quota_us = read_file(group, group->is_version_1 ? "cpu.cfs_quota_us" : "cpu.max",
				       text, sizeof(text))
				     ? strtoll(text, &period, 10)
				     : 0;

	if (quota_us <= 0 ||
	    (group->is_version_1 && !read_file(group, "cpu.cfs_period_us", text, sizeof(text))))
		return false;
	watch->quota_ns = (uint64_t)quota_us * MICROSECOND;
	watch->period_ns = strtoull(group->is_version_1 ? text : period, NULL, 10) * MICROSECOND;
	return watch->period_ns;
}

static void read_counts(struct throttling_watch *watch)
{
	char text[1024];

	if (!proc_read_text(watch->path, text, sizeof(text)))
		return;
	watch->periods = strtoull(proc_field(text, "\nnr_throttled "), NULL, 10);
	watch->throttled_ns =
		strtoull(proc_field(text, "\nthrottled_time "), NULL, 10) +
		strtoull(proc_field(text, "\nthrottled_usec "), NULL, 10) * MICROSECOND;
}

/* The nearest group that has a quota. A container may see its own as the root, whatever its path.
 */
static void find_quota(struct throttling_watch *watch)
{
	struct group group = { 0 };
	char path[sizeof(watch->path)] = "";

	proc_read_lines("/proc/self/cgroup", take_line, &group);
	for (; group.root_length && strlen(group.folder) >= group.root_length;
	     *strrchr(group.folder, '/') = '\0') {
		if (read_quota(&group, watch)) {
			snprintf(path, sizeof(path), "%s/cpu.stat", group.folder);
			break;
		}
	}
	if (strcmp(path, watch->path) == 0)
		return;
	memcpy(watch->path, path, sizeof(path));
	read_counts(watch);
}

/* Each of N busy CPUs uses its part of the quota, and stands still for the rest of the period. */
static uint64_t length_of(const struct throttling_watch *watch, const struct throttling *found)
{
	double periods = (double)MAX(found->periods, 1), throttled = (double)found->throttled_ns;
	double quota = (double)watch->quota_ns * periods,
	       period = (double)watch->period_ns * periods;
	double cpus = MAX((throttled + quota) / period, 1);

	return (uint64_t)(throttled / cpus);
}

bool throttling_poll(struct throttling_watch *watch, uint64_t now_ns, struct throttling *found)
{
	if (!watch->found_ns || now_ns - watch->found_ns >= FIND_EVERY) {
		watch->found_ns = now_ns;
		find_quota(watch);
	}
	if (!*watch->path || (now_ns - watch->read_ns < READ_EVERY &&
			      now_ns > watch->suspected_ns + watch->period_ns))
		return false;

	uint64_t periods = watch->periods, throttled_ns = watch->throttled_ns;

	watch->read_ns = now_ns;
	read_counts(watch);
	if (watch->throttled_ns <= throttled_ns || watch->periods < periods) {
		/* A period may be counted a moment before its time. */
		watch->periods = MIN(watch->periods, periods);
		return false;
	}
	*found = (struct throttling){ now_ns, .periods = watch->periods - periods,
				      .throttled_ns = watch->throttled_ns - throttled_ns };
	found->length_ns = length_of(watch, found);
	return true;
}
