#include "cli/family.h"

#include "cli/cli.h"
#include "cli/summary.h"
#include "platform/os/process.h"
#include "pprof/model.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
	LAUNCHER_RATIO = 10,
	MAX_LISTED = 8,
};

bool family_read_name(struct member *member)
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
	return !member->is_complete && family_read_name(member);
}

/* Not of wall time, of which a waiting shell has as much as anyone. */
static int64_t work_of(const struct member *member)
{
	const struct profile *cpu = member->bundle.profiles[EVENT_CPU];

	return cpu ? profile_totals(cpu).samples : bundle_samples(&member->bundle);
}

/* The command, unless it only launched another program, as a start-up script does. */
static void choose_out_owner(struct family *family, bool may_be_running)
{
	struct member *first = map_get(&family->members, (uint64_t)family->first);
	int64_t most = first ? LAUNCHER_RATIO * work_of(first) : 0;

	if (family->out_owner)
		return;
	family->out_owner = first;
	map_for_each(entry, &family->members) {
		struct member *member = entry->value;
		int64_t work = work_of(member);

		if (work > most && (!first || strcmp(member->name, first->name) != 0) &&
		    (may_be_running || !is_running(member))) {
			family->out_owner = member;
			most = work;
		}
	}
}

static int save(struct family *family, struct member *member, struct error *error)
{
	const struct options *options = family->options;
	struct bundle_target target = { options->out, member->pid, member != family->out_owner,
					options->threads, options->format };
	char note[96] = "";

	if (!*options->out || member->is_saved ||
	    (target.needs_pid && bundle_samples(&member->bundle) == 0))
		return 0;
	if (family->style.adds_lines)
		lines_add_to_all(&family->lines, &member->bundle);
	if (member == &family->all)
		snprintf(note, sizeof(note), " (%zu merged)", family->members.count);
	else if (family->members.count > 1)
		snprintf(note, sizeof(note), " (%s%s)", member->name,
			 is_running(member) ? ", so far: it is still running" : "");

	int err = family->files++ < MAX_LISTED ? summary_save(&member->bundle, &target, note, error)
					       : bundle_save(&member->bundle, &target, error);

	member->is_saved = !err;
	return err;
}

static int64_t cpu_ns_of(const struct member *member)
{
	const struct profile *cpu = member->bundle.profiles[EVENT_CPU];

	return member->merged_cpu_ns + (cpu ? cpu->magnitudes[EVENT_MAIN_TYPE] : 0);
}

/* Not the process's name, which may have changed since by exec. */
static const char *program_of(const struct bundle *bundle)
{
	for (enum event event = 0; event < EVENT_COUNT; event++)
		if (bundle->profiles[event])
			return profile_comment_of(bundle->profiles[event], "command") ?: "";
	return "";
}

/* Empties the member's bundle into the family's. Levels add up, each process with its last. */
static void merge(struct family *family, struct member *member)
{
	const char *program = program_of(&member->bundle);
	struct profile_part part = { .process = *program ? program : member->name };
	struct error error;

	for (enum event event = 0; event < EVENT_COUNT; event++) {
		struct profile *own = member->bundle.profiles[event];
		struct profile **all = &family->all.bundle.profiles[event];

		if (!own)
			continue;
		*all = *all ?: profile_new_like(own);
		cli_status(*all ? profile_merge_part(*all, own, &part, &error)
				: profile_explain(-ENOMEM, &error),
			   &error);
		if (*all && member->pid == family->first)
			profile_comment(*all, "command", part.process);
	}
	member->merged_cpu_ns = cpu_ns_of(member);
	bundle_clear(&member->bundle);
}

static void merge_all(struct family *family)
{
	char pid[16];

	map_for_each(entry, &family->members)
		merge(family, entry->value);
	snprintf(pid, sizeof(pid), "%d", family->first);
	for (enum event event = 0; event < EVENT_COUNT; event++)
		if (family->all.bundle.profiles[event])
			profile_comment(family->all.bundle.profiles[event], "pid", pid);
	family->all.pid = family->first;
	family->out_owner = &family->all;
}

void family_add(struct family *family, struct member *member, struct bundle newest)
{
	struct error error;

	if (family->style.merges && bundle_events(&newest) &&
	    strcmp(program_of(&newest), program_of(&member->bundle)) != 0)
		merge(family, member);
	cli_status(bundle_adopt_all(&member->bundle, newest, &error), &error);
}

void family_complete(struct family *family, struct member *member, bool time_is_up)
{
	struct error error;

	family_read_name(member);
	member->is_complete = true;
	if (family->style.merges)
		merge(family, member);
	if (!time_is_up)
		return;
	/* Its `duration` is over, while the command runs on. */
	family->time_is_up = true;
	if (!family->style.merges) {
		choose_out_owner(family, true);
		cli_status(save(family, member, &error), &error);
	} else if (member->pid == family->first) {
		merge_all(family);
		cli_status(save(family, &family->all, &error), &error);
	}
}

/* What a process used after its last rows, so that its total is still true. */
static void count_unsent(struct member *member, uint64_t cpu_ns)
{
	struct profile *cpu = member->bundle.profiles[EVENT_CPU];
	int64_t values[] = { 0, (int64_t)cpu_ns - cpu_ns_of(member) };

	if (!member->is_complete && cpu && values[1] > 0)
		profile_add(cpu, (uint32_t[]){ profile_marker(cpu, "[unsampled]") }, 1, NULL, 0,
			    values);
}

/* Short programs end before their first sample, and others cannot be profiled. One that is still
 * running is not in the usage. */
static void count_rest_of_tree(struct family *family, struct family_usage usage)
{
	struct profile *cpu =
		family->out_owner ? family->out_owner->bundle.profiles[EVENT_CPU] : NULL;
	int64_t rest_ns = (int64_t)usage.with_descendants;

	if (!cpu || family->time_is_up || cpu->info.period <= 0 ||
	    rest_ns - (int64_t)usage.own < cpu->info.period)
		return;
	map_for_each(entry, &family->members) {
		struct member *member = entry->value;

		if (member->pid == family->first || !is_running(member))
			rest_ns -= cpu_ns_of(member);
	}

	int64_t count = rest_ns / cpu->info.period;
	uint32_t stack[] = { profile_marker(cpu, "[unsampled]"),
			     profile_marker(cpu, "[rest of the process tree]") };

	if (count > 0)
		profile_add(cpu, stack, 2, NULL, 0, (int64_t[]){ count, count * cpu->info.period });
}

int family_finish(struct family *family, struct family_usage usage, struct error *error)
{
	struct member *first = map_get(&family->members, (uint64_t)family->first);
	int err = 0;

	if (first)
		count_unsent(first, usage.own);
	if (family->style.merges && family->members.count)
		merge_all(family);
	choose_out_owner(family, false);
	count_rest_of_tree(family, usage);
	if (family->out_owner)
		err = save(family, family->out_owner, error);
	map_for_each(entry, &family->members) {
		struct member *member = entry->value;

		if (member != family->out_owner)
			err = save(family, member, error) ?: err;
	}
	map_for_each(entry, &family->members) {
		bundle_clear(&((struct member *)entry->value)->bundle);
		free(entry->value);
	}
	map_clear(&family->members);
	bundle_clear(&family->all.bundle);
	lines_clear(&family->lines);
	if (family->files > MAX_LISTED)
		cli_say("and the profiles of %u more processes", family->files - MAX_LISTED);
	return family->files || !*family->options->out ? err : -ENODATA;
}
