#include "formats/jfr/events.h"

#include "formats/jfr/batch.h"
#include "formats/jfr/jfr.h"
#include "platform/base/array.h"
#include "platform/base/text.h"
#include "platform/os/clock.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/param.h>

/* What async-profiler means by an interval of zero. */
#define DEFAULT_CPU_NS ((int64_t)(10 * MILLISECOND))
#define DEFAULT_WALL_NS ((int64_t)(50 * MILLISECOND))

static const struct source {
	const char *name;
	enum jfr_group group;
	bool is_lost;
} sources[JFR_SOURCES] = {
	{ "jdk.ExecutionSample", GROUP_EXECUTION, false },
	{ "jdk.NativeMethodSample", GROUP_NATIVE_METHOD, false },
	{ "profiler.WallClockSample", GROUP_WALL, false },
	{ "jdk.ObjectAllocationSample", GROUP_ALLOCATION, false },
	{ "jdk.ObjectAllocationInNewTLAB", GROUP_TLAB, false },
	{ "jdk.ObjectAllocationOutsideTLAB", GROUP_TLAB, false },
	{ "jdk.JavaMonitorEnter", GROUP_LOCK, false },
	{ "jdk.ThreadPark", GROUP_LOCK, false },
	{ "profiler.NativeLock", GROUP_LOCK, false },
	{ "jdk.CPUTimeSample", GROUP_CPU_TIME, false },
	{ "jdk.CPUTimeSamplesLost", GROUP_CPU_TIME, true },
	{ "profiler.Malloc", GROUP_MALLOC, false },
	{ "profiler.LiveObject", GROUP_LIVE, false },
	{ "datadog.ExecutionSample", GROUP_DATADOG_CPU, false },
	{ "datadog.MethodSample", GROUP_DATADOG_WALL, false },
};

static const struct group {
	const char *name;
	enum event event; /* EVENT_COUNT if it is only a part of one */
	const char *counted;
	struct event_type amount;
} groups[GROUPS] = {
	[GROUP_EXECUTION] = { "cpu", EVENT_CPU, "samples", { "cpu", "nanoseconds" } },
	[GROUP_CPU_TIME] = { "jdk.CPUTimeSample", EVENT_CPU, "samples", { "cpu", "nanoseconds" } },
	[GROUP_WALL] = { "wall", EVENT_WALL, "samples", { "wall", "nanoseconds" } },
	[GROUP_DATADOG_CPU] = { "datadog.ExecutionSample",
				EVENT_CPU,
				"samples",
				{ "cpu", "nanoseconds" } },
	[GROUP_DATADOG_WALL] = { "datadog.MethodSample",
				 EVENT_WALL,
				 "samples",
				 { "wall", "nanoseconds" } },
	[GROUP_ALLOCATION] = { "alloc", EVENT_ALLOC, "samples", { "alloc_space", "bytes" } },
	[GROUP_TLAB] = { "alloc", EVENT_ALLOC, "samples", { "alloc_space", "bytes" } },
	[GROUP_LOCK] = { "lock", EVENT_LOCK, "contentions", { "delay", "nanoseconds" } },
	[GROUP_MALLOC] = { "malloc", EVENT_MALLOC, "samples", { "alloc_space", "bytes" } },
	[GROUP_LIVE] = { "profiler.LiveObject",
			 EVENT_COUNT,
			 "samples",
			 { "inuse_space", "bytes" } },
	[GROUP_NATIVE_METHOD] = { "jdk.NativeMethodSample", EVENT_COUNT, "samples", { 0 } },
};

/* Its weight is a count of samples. */
static bool is_of_datadog(enum jfr_group group)
{
	return group == GROUP_DATADOG_CPU || group == GROUP_DATADOG_WALL;
}

/* Its events weigh what a setting says. */
static bool needs_period(enum jfr_group group)
{
	return group == GROUP_EXECUTION || group == GROUP_WALL || is_of_datadog(group);
}

bool jfr_reads_event(const char *name)
{
	for (size_t i = 0; i < JFR_SOURCES; i++)
		if (strcasecmp(name, sources[i].name) == 0)
			return true;
	return false;
}

static bool is_cpu_clock(const char *event)
{
	static const char *const clocks[] = { "", "cpu", "cpu-clock", "itimer", "ctimer" };

	for (size_t i = 0; i < ARRAY_COUNT(clocks); i++)
		if (strcmp(event, clocks[i]) == 0)
			return true;
	return false;
}

/* async-profiler writes whatever it counts, such as page faults, as execution samples. */
static struct group group_in(const struct jfr_settings *settings, enum jfr_group group)
{
	if (group != GROUP_EXECUTION || is_cpu_clock(settings->main_event))
		return groups[group];

	enum event event = event_named(settings->main_event);

	if (event == EVENT_COUNT)
		return (struct group){ sources[0].name, event, "samples", { 0 } };
	return (struct group){ event_name(event), event, "samples", event_table[event].period };
}

const char *jfr_group_name(const struct jfr_settings *settings, enum jfr_group group)
{
	return group_in(settings, group).name;
}

static bool is_wanted(const struct jfr_events *events, size_t source, enum jfr_group number)
{
	const struct reading *reading = events->reading;
	struct group group = group_in(events->settings, number);

	if (reading->event_name)
		return strcasecmp(reading->event_name,
				  sources[source - sources[source].is_lost].name) == 0;
	if (reading->has_event)
		return group.event == reading->event;
	return !reading->type || strcasecmp(reading->type, group.counted) == 0 ||
	       (group.amount.name && strcasecmp(reading->type, group.amount.name) == 0);
}

/* JFR_SOURCES if it is none. */
static size_t source_with_id(const struct jfr_events *events, uint64_t id)
{
	size_t source = 0;

	while (source < JFR_SOURCES && !(events->types[source] && events->types[source]->id == id))
		source++;
	return source;
}

static enum jfr_state state_of(const struct jfr_events *events, const struct jfr_values *values)
{
	uint64_t key = values->of[ROLE_STATE];

	return key < ARRAY_COUNT(events->states) ? events->states[key] : JFR_NO_STATE;
}

/* Where async-profiler has a default state, it gives any other only to wall-clock samples. */
static bool is_wall_sample(const struct jfr_events *events, size_t source,
			   const struct jfr_values *values)
{
	return source == 0 && events->has_default_state && state_of(events, values);
}

static enum jfr_group group_of(const struct jfr_events *events, size_t source, bool is_wall)
{
	is_wall |= source == 0 && strcmp(events->settings->main_event, "wall") == 0;
	return is_wall ? GROUP_WALL : sources[source].group;
}

static void learn_states(struct jfr_events *events, struct writer *text)
{
	for (size_t key = 0; key < ARRAY_COUNT(events->states); key++) {
		jfr_print(events->chunk, jfr_constant(events->chunk, POOL_STATE, key).of[ROLE_NAME],
			  writer_rewind(text));
		if (strcmp(writer_string(text), "STATE_DEFAULT") == 0)
			events->has_default_state = true;
		else if (text->size)
			events->states[key] = strcmp(text->bytes, "STATE_RUNNABLE") == 0
						      ? JFR_RUNNING
						      : JFR_SLEEPING;
	}
}

/* As "20 ms". Zero for anything else. */
static int64_t parse_period(const char *text)
{
	static const char *const units[] = { "ns", "us", "ms", "s" };
	char *unit;
	int64_t period = strtoll(text, &unit, 10);

	for (size_t i = 0; i < ARRAY_COUNT(units) && period > 0 && period < INT64_MAX / 1000; i++) {
		if (strcmp(unit + strspn(unit, " "), units[i]) == 0)
			return period;
		period *= 1000;
	}
	return 0;
}

static void learn_setting(struct jfr_events *events, const struct jfr_values *setting,
			  struct writer *text)
{
	struct jfr_settings *settings = events->settings;
	size_t source = source_with_id(events, setting->of[ROLE_ID]);
	bool is_of_samples = source == 0;
	char name[16];

	jfr_print(events->chunk, setting->of[ROLE_NAME], writer_rewind(text));
	snprintf(name, sizeof(name), "%s", writer_string(text));
	jfr_print(events->chunk, setting->of[ROLE_TEXT], writer_rewind(text));

	const char *value = writer_string(text);
	int64_t number = MAX(strtoll(value, NULL, 10), 0);

	if (strcmp(name, "event") == 0) {
		snprintf(settings->main_event, sizeof(settings->main_event), "%s", value);
	} else if (source < JFR_SOURCES && is_of_datadog(sources[source].group) &&
		   strcmp(name, "interval") == 0) {
		settings->periods[sources[source].group] = number;
	} else if (is_of_samples && strcmp(name, "period") == 0 && !settings->is_cpu_timed) {
		settings->periods[GROUP_EXECUTION] = parse_period(value);
	} else if (is_of_samples && strcmp(name, "interval") == 0 &&
		   strcmp(settings->main_event, "wall") != 0) {
		settings->periods[GROUP_EXECUTION] =
			number || !is_cpu_clock(settings->main_event) ? number : DEFAULT_CPU_NS;
		settings->is_cpu_timed = true;
	} else if (is_of_samples && (strcmp(name, "wall") == 0 || strcmp(name, "interval") == 0)) {
		settings->periods[GROUP_WALL] = number ?: DEFAULT_WALL_NS;
	}
}

static void learn(struct jfr_events *events, const struct jfr_type *type, struct jfr_cursor *fields,
		  struct writer *text)
{
	struct jfr_values values = { 0 };

	jfr_read_values(&events->chunk->metadata, type, fields, &values);
	if (type == events->setting_type) {
		learn_setting(events, &values, text);
		return;
	}
	jfr_print(events->chunk, values.of[ROLE_TEXT], writer_rewind(text));
	snprintf(events->settings->command, sizeof(events->settings->command), "java %s",
		 writer_string(text));
}

static struct jfr_cursor records_of(const struct jfr_chunk *chunk)
{
	return jfr_cursor_at(chunk, (uintptr_t)chunk->bytes + sizeof(struct jfr_header));
}

static void find_unread_types(struct jfr_events *events)
{
	const struct jfr_metadata *metadata = &events->chunk->metadata;
	struct jfr_unread *unread = events->settings->unread;

	for (const struct jfr_type *type = metadata->types;
	     type && type < metadata->types + metadata->ids.count; type++) {
		size_t i = 0;

		if (!(text_has_ending(type->name, "Sample") ||
		      text_has_ending(type->name, "LiveObject")) ||
		    jfr_reads_event(type->name))
			continue;
		while (i < JFR_MOST_UNREAD && *unread[i].name &&
		       strncmp(unread[i].name, type->name, sizeof(unread->name) - 1) != 0)
			i++;
		if (i == JFR_MOST_UNREAD)
			return;
		snprintf(unread[i].name, sizeof(unread->name), "%s", type->name);
		events->unread_ids[i] = type->id;
	}
}

static void count_if_unread(const struct jfr_events *events, uint64_t id)
{
	for (size_t i = 0; id && i < JFR_MOST_UNREAD; i++)
		events->settings->unread[i].count += events->unread_ids[i] == id;
}

bool jfr_events_survey(struct jfr_events *events)
{
	const struct jfr_metadata *metadata = &events->chunk->metadata;
	struct jfr_cursor records = records_of(events->chunk), fields;
	struct jfr_values values = { 0 };
	struct writer text = { 0 };
	bool seen[JFR_SOURCES][2] = { 0 };

	for (size_t source = 0; source < JFR_SOURCES; source++)
		events->types[source] = jfr_type_named(metadata, sources[source].name);
	events->setting_type = jfr_type_named(metadata, "jdk.ActiveSetting");
	events->jvm_type = jfr_type_named(metadata, "jdk.JVMInformation");
	learn_states(events, &text);
	find_unread_types(events);
	while (records.at < records.end) {
		uint64_t id = jfr_next_record(&records, &fields);
		size_t source = source_with_id(events, id);

		if (source == 0 && events->has_default_state)
			jfr_read_values(metadata, events->types[0], &fields, &values);
		if (source < JFR_SOURCES)
			seen[source][is_wall_sample(events, source, &values)] = true;
		else if (events->setting_type && id == events->setting_type->id)
			learn(events, events->setting_type, &fields, &text);
		else if (events->jvm_type && id == events->jvm_type->id)
			learn(events, events->jvm_type, &fields, &text);
		else
			count_if_unread(events, id);
	}
	for (size_t source = 0; source < JFR_SOURCES; source++) {
		for (int is_wall = 0; is_wall < 2; is_wall++) {
			enum jfr_group group = group_of(events, source, is_wall);
			unsigned bit = (unsigned)seen[source][is_wall] << group;

			events->present |= bit;
			events->wanted |= is_wanted(events, source, group) ? bit : 0;
		}
	}
	writer_close(&text);
	return !records.failed;
}

struct profile *jfr_events_new_profile(const struct jfr_events *events, enum jfr_group number)
{
	const struct jfr_settings *settings = events->settings;
	struct group group = group_in(settings, number);
	struct profile *profile = profile_new();

	if (!profile)
		return NULL;
	profile->info.period = settings->periods[number];
	profile_add_type(profile, group.counted, "count");
	if (group.amount.name && (!needs_period(number) || profile->info.period)) {
		profile->period_type = profile->types[profile_add_type(profile, group.amount.name,
								       group.amount.unit)];
		profile->main_type = number != GROUP_EXECUTION || settings->is_cpu_timed;
	}
	if (group.event < EVENT_COUNT)
		profile_comment(profile, "event", event_name(group.event));
	else if (number == GROUP_EXECUTION)
		profile_comment(profile, "event", settings->main_event);
	if ((!events->reading->without_times || events->reading->time_range) &&
	    events->chunk->start_ns)
		times_set_resolution(profile, 1);
	return profile;
}

/* Of one sample. */
static int64_t amount_of(const struct jfr_events *events, enum jfr_group group,
			 const struct jfr_values *values, struct profile_info *info)
{
	if (needs_period(group))
		return events->settings->periods[group] ?: info->period;
	if (group == GROUP_LOCK)
		return jfr_duration_ns(events->chunk, values->of[ROLE_DURATION]);
	if (group != GROUP_CPU_TIME)
		return MAX((int64_t)(values->of[ROLE_TLAB_SIZE] ?: values->of[ROLE_AMOUNT]), 0);

	/* A sample that comes late stands for several periods. */
	int64_t ns = jfr_duration_ns(events->chunk, values->of[ROLE_AMOUNT]);

	if (ns && (!info->period || ns < info->period))
		info->period = ns;
	return ns ?: info->period;
}

int jfr_events_add(const struct jfr_events *events, enum jfr_group group,
		   struct jfr_samples *samples)
{
	const struct jfr_chunk *chunk = events->chunk;
	struct jfr_cursor records = records_of(chunk), fields;
	struct jfr_values all[JFR_SOURCES] = { 0 };
	struct jfr_batch batch = { .samples = samples,
				   .are_timed = group != GROUP_LIVE,
				   .are_waits = group == GROUP_LOCK };
	bool counts[JFR_SOURCES + 1][2] = { 0 };

	for (size_t source = 0; source < JFR_SOURCES; source++) {
		all[source].of[ROLE_COUNT] = 1;
		for (int is_wall = 0; is_wall < 2; is_wall++)
			counts[source][is_wall] =
				group_of(events, source, is_wall && !source) == group &&
				is_wanted(events, source, group);
	}
	while (!batch.err && records.at < records.end) {
		size_t source = source_with_id(events, jfr_next_record(&records, &fields));
		struct jfr_values *values = &all[source];

		if (!counts[source][false] && !counts[source][true])
			continue;
		jfr_read_values(&chunk->metadata, events->types[source], &fields, values);
		if (fields.failed)
			return -EINVAL;
		if (is_of_datadog(group))
			values->of[ROLE_COUNT] = values->of[ROLE_AMOUNT] ?: 1;
		if (counts[source][is_wall_sample(events, source, values)])
			jfr_batch_add(&batch, values,
				      sources[source].is_lost ? JFR_LOST
				      : group == GROUP_WALL   ? state_of(events, values)
							      : JFR_NO_STATE,
				      amount_of(events, group, values, &samples->profile->info));
	}
	return jfr_batch_flush(&batch);
}
