#include "cli/report/groups.h"

#include "control/options/units.h"
#include "formats/describe.h"
#include "platform/base/array.h"
#include "platform/os/clock.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/param.h>

#define LABEL_PREFIX "label="

enum {
	MAX_STEPS = 100000
};

/* One profile that is being added. */
struct adder {
	struct groups *groups;
	const struct profile *profile;
	uint32_t *of_label_sets; /* their groups; 0 until one is first needed */
	uint32_t function;	 /* that the sample is charged to */
	int64_t last_step_ns;
	uint32_t last_step;
	struct writer name;
};

bool grouping_parse(const char *text, struct grouping *grouping)
{
	static const char *const names[] = {
		[BY_POOL] = "pool", [BY_SPAN] = "span", [BY_PROCESS] = "process", [BY_LINE] = "line"
	};
	uint64_t ns;

	*grouping = (struct grouping){ .kind = BY_LABEL, .key = text };
	for (size_t kind = BY_POOL; kind < ARRAY_COUNT(names); kind++)
		if (strcasecmp(text, names[kind]) == 0)
			*grouping = (struct grouping){ .kind = kind, .key = names[kind] };
	if (strcasecmp(text, "thread") == 0)
		grouping->key = "thread";
	if (strncasecmp(text, LABEL_PREFIX, strlen(LABEL_PREFIX)) == 0)
		grouping->key += strlen(LABEL_PREFIX);
	if (!isdigit((unsigned char)text[0]))
		return *grouping->key;
	if (!units_parse_time(text, 0, &ns) || !ns || ns % MILLISECOND || ns > INT64_MAX / 2)
		return false;
	*grouping = (struct grouping){ .kind = BY_TIME, .key = "time", .step_ns = (int64_t)ns };
	return true;
}

bool grouping_needs_label(const struct grouping *grouping, const char *key)
{
	if (grouping->kind == BY_PROCESS)
		return !strcmp(key, "service") || !strcmp(key, "host") || !strcmp(key, "pid");
	return grouping->kind == BY_LABEL && strcmp(key, grouping->key) == 0;
}

/* 0 when out of memory. */
static uint32_t group_named(struct groups *groups, const char *name, struct group fresh)
{
	uint32_t known = groups->names.count;

	if (!array_reserve(groups->all, groups->capacity, (size_t)known + 1))
		return 0;
	groups->all[known] = fresh;
	return intern_add(&groups->names, name, strlen(name) + 1);
}

/* Of the name that has been written. Without one, it is the group of those that lack the key. */
static uint32_t group_of_name(struct adder *adder, struct group fresh)
{
	struct writer *name = &adder->name;

	adder->groups->has_key |= name->size > 0;
	if (!name->size)
		writer_printf(name, "[no %s]", adder->groups->by->key);

	uint32_t group = name->err ? 0 : group_named(adder->groups, writer_string(name), fresh);

	writer_rewind(name);
	return group;
}

/* A sample that names its process is of a descendant, and the profile's pid is not its own. */
static void name_process(const struct profile *profile, uint32_t sample, struct writer *out)
{
	const char *own_name = profile_label_of(profile, sample, "process");
	const char *name = own_name ?: process_label_of_sample(profile, sample, "service") ?: profile_comment_of(profile, "command");
	const char *pid =
		(own_name ? profile_label_of : process_label_of_sample)(profile, sample, "pid");
	const char *host = profile_label_of(profile, sample, "host");

	writer_printf(out, "%s%s%s", name ?: "", name && pid ? " " : "", pid ?: "");
	if (host)
		writer_printf(out, "%son %s", out->size ? " " : "", host);
}

static uint32_t group_by_labels(struct adder *adder, uint32_t sample)
{
	const struct profile *profile = adder->profile;
	const struct grouping *by = adder->groups->by;
	uint32_t *group = &adder->of_label_sets[profile_sample_at(profile, sample)->label_set];

	if (*group)
		return *group;
	if (by->kind == BY_PROCESS)
		name_process(profile, sample, &adder->name);
	else if (by->kind == BY_POOL)
		frames_put_pool(profile_label_of(profile, sample, "thread") ?: "", &adder->name);
	else
		writer_text(&adder->name, process_label_of_sample(profile, sample, by->key) ?: "");
	return *group = group_of_name(adder, (struct group){ 0 });
}

static uint32_t group_by_line(struct adder *adder, struct report_frame frame)
{
	const struct frames *frames = &adder->groups->frames;
	const char *file = frame.file ? frames_text(frames, frame.file) : "";

	writer_text(&adder->name, frames_text(frames, frame.name));
	if (frame.line > 0)
		writer_printf(&adder->name, " %s:%d", basename(file), frame.line);
	return group_of_name(adder, (struct group){ .line = frame });
}

static uint32_t group_of_step(struct groups *groups, int64_t start_ns)
{
	return group_named(groups, describe_moment(start_ns).text,
			   (struct group){ .start_ns = start_ns });
}

static uint32_t group_by_time(struct adder *adder, int64_t time_ns)
{
	int64_t start_ns = time_ns - time_ns % adder->groups->by->step_ns;

	if (!adder->last_step || start_ns != adder->last_step_ns)
		adder->last_step = group_of_step(adder->groups, start_ns);
	adder->last_step_ns = start_ns;
	return adder->last_step;
}

static uint32_t group_by_span(struct adder *adder, uint32_t span)
{
	const struct spans *spans = &adder->profile->spans;

	writer_text(&adder->name, span ? spans_text(spans, spans_at(spans, span)->name) : "");
	return group_of_name(adder, (struct group){ 0 });
}

static bool add_value(struct groups *groups, uint32_t group, uint32_t function, int64_t value)
{
	if (group)
		groups->all[group - 1].total += value;
	return group && (!function || matrix_add(&groups->functions, group, function, value));
}

/* What has no time is in no span, and counts at the profile's start. */
static bool add_by_times(struct adder *adder, uint32_t sample, int64_t value)
{
	const struct profile *profile = adder->profile;
	bool by_span = adder->groups->by->kind == BY_SPAN;

	times_for_each(each, &profile->times, sample) {
		int64_t weight = times_weight(&profile->times, each)[profile->main_type];
		uint32_t group =
			by_span ? group_by_span(adder, each->span)
				: group_by_time(adder, each->time_ms * (int64_t)MILLISECOND);

		if (!add_value(adder->groups, group, adder->function, weight))
			return false;
		value -= weight;
	}
	return !value || add_value(adder->groups,
				   by_span ? group_by_span(adder, 0)
					   : group_by_time(adder, profile->info.time_ns),
				   adder->function, value);
}

static bool add_sample(struct adder *adder, uint32_t sample, int64_t value)
{
	struct groups *groups = adder->groups;
	struct frames *frames = &groups->frames;
	size_t depth = frames_expand(frames, sample);
	size_t at = mine_innermost(&groups->marks, frames, depth);

	adder->function = mine_charged(frames, at, depth);
	if (!adder->function)
		return false;
	if (groups->is_trend)
		return trend_add(&groups->trend, adder->function, value);
	if (grouping_needs_times(groups->by))
		return add_by_times(adder, sample, value);
	if (groups->by->kind != BY_LINE)
		return add_value(groups, group_by_labels(adder, sample), adder->function, value);

	struct report_frame frame = at < depth ? *frames_at(frames, frames->stack[at])
					       : (struct report_frame){ .name = adder->function };
	uint32_t callee = at ? frames_name_of(frames, frames->stack[at < depth ? at - 1 : 0]) : 0;

	return add_value(groups, group_by_line(adder, frame), callee == frame.name ? 0 : callee,
			 value);
}

static int refuse_steps(struct error *error)
{
	return error_set(error, E2BIG,
			 "--by would make more rows than the limit of %d: give a longer time",
			 MAX_STEPS);
}

static int check_profile(const struct grouping *by, const struct profile *profile,
			 struct error *error)
{
	if (by->kind == BY_SPAN && profile_type_is_level(profile, profile->main_type))
		return error_set(error, EINVAL, "%s belongs to no span: choose another --type",
				 profile_text(profile, profile->types[profile->main_type].name));
	if (by->kind == BY_TIME && !profile->info.time_ns)
		return error_set(
			error, EINVAL,
			"a profile does not say when it was recorded, which --by TIME needs");
	return by->kind == BY_TIME && profile->info.duration_ns / by->step_ns > MAX_STEPS
		       ? refuse_steps(error)
		       : 0;
}

int groups_add(struct groups *groups, const struct profile *profile, struct timeline_input input,
	       struct error *error)
{
	const struct grouping *by = groups->by;
	int err = check_profile(by, profile, error);

	if (err)
		return err;

	struct adder adder = { groups, profile,
			       .of_label_sets = calloc((size_t)profile->label_sets.count + 1,
						       sizeof(uint32_t)) };

	groups->frames.detail = by->kind == BY_LINE ? FRAMES_BY_LINE : FRAMES_BY_NAME;
	groups->is_trend =
		by->kind == BY_TIME && profile_type_is_level(profile, profile->main_type);

	bool is_whole = adder.of_label_sets && frames_use(&groups->frames, profile) &&
			mine_mark(&groups->marks, &groups->frames);

	for (uint32_t sample = 1; is_whole && sample <= profile->samples.count; sample++) {
		int64_t value = profile_values_of(profile, sample)[profile->main_type];

		is_whole = !value || add_sample(&adder, sample, value);
	}
	if (is_whole && groups->is_trend)
		is_whole = trend_end_profile(&groups->trend, profile, input, by->step_ns);
	free(adder.of_label_sets);
	writer_close(&adder.name);
	if (by->kind == BY_TIME && MAX(groups->names.count, groups->trend.steps.count) > MAX_STEPS)
		return refuse_steps(error);
	return is_whole ? 0 : profile_explain(-ENOMEM, error);
}

static bool add_level(int64_t start_ns, uint32_t function, int64_t value, void *groups)
{
	return add_value(groups, group_of_step(groups, start_ns), function, value);
}

int groups_finish(struct groups *groups, struct error *error)
{
	const struct grouping *by = groups->by;

	if (!trend_finish(&groups->trend, by->step_ns, add_level, groups))
		return profile_explain(-ENOMEM, error);
	if (by->kind != BY_LABEL || groups->has_key || !groups->names.count ||
	    strcmp(by->key, "thread") == 0)
		return 0;
	return error_set(
		error, ENOENT,
		"no sample has the label '%s'; --by also takes thread, pool, span, process, "
		"line, or a time such as 10m",
		by->key);
}

void groups_clear(struct groups *groups)
{
	mine_clear(&groups->marks);
	frames_clear(&groups->frames);
	intern_clear(&groups->names);
	matrix_clear(&groups->functions);
	trend_clear(&groups->trend);
	free(groups->all);
	*groups = (struct groups){ 0 };
}
