#include "cli/family.h"

#include "cli/cli.h"
#include "cli/summary.h"
#include "control/wire.h"
#include "os/process.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
	LAUNCHER_RATIO = 10,
	MAX_LISTED = 8,
};

static bool read_name(struct member *member)
{
	struct process process;
	struct error unused;

	if (process_open(&process, member->pid, &unused))
		return false;
	memcpy(member->name, process.name, sizeof(member->name));
	process_close(&process);
	return true;
}

struct member *family_member(struct family *family, pid_t pid, const char *name)
{
	struct member *member = pid > 0 ? map_get(&family->members, (uint64_t)pid) : NULL;

	if (!member) {
		member = calloc(1, sizeof(*member));
		if (pid <= 0 || !member || !map_put(&family->members, (uint64_t)pid, member)) {
			free(member);
			return NULL;
		}
		member->pid = pid;
	}
	if (*name)
		snprintf(member->name, sizeof(member->name), "%s", name);
	return member;
}

static bool is_running(struct member *member)
{
	return !member->is_complete && read_name(member);
}

/* Not of wall time, of which a waiting shell has as much as anyone. */
static int64_t work_of(const struct member *member)
{
	const struct profile *cpu = member->bundle.profiles[EVENT_CPU];

	return cpu ? profile_totals(cpu).samples : bundle_samples(&member->bundle);
}

/* The command, unless it only launched another program, as a start-up script does. */
static void choose_namesake(struct family *family, bool may_be_running)
{
	struct member *first = map_get(&family->members, (uint64_t)family->first);
	int64_t most = first ? LAUNCHER_RATIO * work_of(first) : 0;

	if (family->namesake)
		return;
	family->namesake = first;
	map_for_each(entry, &family->members) {
		struct member *member = entry->value;
		int64_t work = work_of(member);

		if (work > most && (!first || strcmp(member->name, first->name) != 0) &&
		    (may_be_running || !is_running(member))) {
			family->namesake = member;
			most = work;
		}
	}
}

static int save(struct family *family, struct member *member, struct error *error)
{
	const struct options *options = family->options;
	struct bundle_target target = { options->out, member->pid, member != family->namesake,
					options->threads };
	char note[96] = "";

	if (!*options->out || member->is_saved ||
	    (target.needs_pid && bundle_samples(&member->bundle) == 0))
		return 0;
	if (family->members.count > 1)
		snprintf(note, sizeof(note), " (%s%s)", member->name,
			 is_running(member) ? ", so far: it is still running" : "");

	int err = family->files++ < MAX_LISTED ? summary_save(&member->bundle, &target, note, error)
					       : bundle_save(&member->bundle, &target, error);

	member->is_saved = !err;
	return err;
}

void family_add(struct family *family, struct member *member, struct bundle slices,
		const char *state)
{
	struct error error;

	cli_status(bundle_adopt_all(&member->bundle, slices, &error), &error);
	read_name(member);
	member->is_complete |= strcmp(state, WIRE_SLICE) != 0;
	/* Its `duration` is over, while the command runs on. */
	if (strcmp(state, WIRE_TIME_UP) == 0) {
		choose_namesake(family, true);
		cli_status(save(family, member, &error), &error);
	}
}

/* What a process used after its last slice, so that its total is still true. */
static void count_unsent(struct member *member, uint64_t cpu_ns)
{
	struct profile *cpu = member->bundle.profiles[EVENT_CPU];

	if (member->is_complete || !cpu)
		return;

	int64_t values[] = { 0, (int64_t)cpu_ns - profile_totals(cpu).all };

	if (values[1] > 0)
		profile_add(cpu, (uint32_t[]){ profile_marker(cpu, "[unsampled]") }, 1, NULL, 0,
			    values);
}

int family_finish(struct family *family, uint64_t cpu_ns, struct error *error)
{
	struct member *first = map_get(&family->members, (uint64_t)family->first);
	int err = 0;

	if (first)
		count_unsent(first, cpu_ns);
	choose_namesake(family, false);
	if (family->namesake)
		err = save(family, family->namesake, error);
	map_for_each(entry, &family->members) {
		struct member *member = entry->value;

		if (member != family->namesake)
			err = save(family, member, error) ?: err;
	}
	map_for_each(entry, &family->members) {
		bundle_clear(&((struct member *)entry->value)->bundle);
		free(entry->value);
	}
	map_clear(&family->members);
	if (family->files > MAX_LISTED)
		cli_say("and the profiles of %u more processes", family->files - MAX_LISTED);
	return family->files || !*family->options->out ? err : -ENODATA;
}
