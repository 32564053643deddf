/* Copies samples between profiles, with only the names that they use. */
#include "pprof/model.h"

#include "platform/base/array.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

struct merger {
	struct profile *into;
	const struct profile *from;
	const struct profile_part *part;
	/* The id in `into` for each id in `from`; 0 until it is first needed. */
	uint32_t *strings, *functions, *mappings, *locations, *spans, *label_sets;
	uint32_t *stack;
	uint32_t process_frame;
	struct profile_label process_label;
	struct profile_line *lines;
	struct profile_label *labels;
	size_t line_capacity, label_capacity;
};

static uint32_t copy_string(struct merger *merger, uint32_t id)
{
	if (!merger->strings[id])
		merger->strings[id] = profile_string(merger->into, profile_text(merger->from, id));
	return merger->strings[id];
}

static uint32_t copy_label_string(struct merger *merger, uint32_t id)
{
	uint32_t copy =
		merger->strings[id]
			?: profile_label_string(merger->into, profile_text(merger->from, id));

	if (copy != PROFILE_NO_ROOM)
		merger->strings[id] = copy;
	return copy;
}

static uint32_t copy_function(struct merger *merger, uint32_t id)
{
	if (!merger->functions[id]) {
		struct profile_function function = *profile_function_at(merger->from, id);

		function.name = copy_string(merger, function.name);
		function.system_name = copy_string(merger, function.system_name);
		function.file = copy_string(merger, function.file);
		merger->functions[id] = profile_function_from(merger->into, &function);
	}
	return merger->functions[id];
}

static uint32_t copy_mapping(struct merger *merger, uint32_t id)
{
	if (id && !merger->mappings[id]) {
		struct profile_mapping mapping = *profile_mapping_at(merger->from, id);

		mapping.file = copy_string(merger, mapping.file);
		mapping.build_id = copy_string(merger, mapping.build_id);
		merger->mappings[id] = profile_mapping(merger->into, &mapping);
	}
	return merger->mappings[id];
}

static uint32_t copy_location(struct merger *merger, uint32_t id)
{
	const struct profile *from = merger->from;
	const struct profile_location *location = profile_location_at(from, id);

	if (!array_reserve(merger->lines, merger->line_capacity, location->line_count))
		return 0;
	for (size_t i = 0; i < location->line_count; i++) {
		merger->lines[i].function = copy_function(merger, location->lines[i].function);
		merger->lines[i].line = location->lines[i].line;
	}

	uint32_t copy = profile_location(merger->into, copy_mapping(merger, location->mapping),
					 location->address, merger->lines, location->line_count);

	if (copy != PROFILE_NO_ROOM || location->line_count != 1 ||
	    profile_kind_of(from, id) != FRAME_MARKER)
		return copy;

	uint32_t name = profile_function_at(from, location->lines[0].function)->name;

	return profile_marker(merger->into, profile_text(from, name));
}

static bool is_in_part(const struct occurrence *occurrence, const struct profile_part *part)
{
	return time_range_holds(part->time_range, occurrence->time_ms) &&
	       (!part->in_spans || part->in_spans[occurrence->span]);
}

/* What has no time is in no span, and counts whole if the profile overlaps the part's time. False
 * if nothing counts. */
static bool values_in_part(const struct profile *from, uint32_t sample,
			   const struct profile_part *part, int64_t *values)
{
	bool counts_whole = !part->in_spans && profile_overlaps(&from->info, part->time_range),
	     any = false;

	for (size_t type = 0; type < from->type_count; type++)
		values[type] = counts_whole ? profile_values_of(from, sample)[type] : 0;
	times_for_each(each, &from->times, sample) {
		int sign = is_in_part(each, part) - counts_whole;

		for (size_t type = 0; type < from->type_count; type++)
			values[type] += sign * times_weight(&from->times, each)[type];
	}
	for (size_t type = 0; type < from->type_count; type++)
		any |= values[type] != 0;
	return any;
}

static void copy_times(struct merger *merger, uint32_t sample)
{
	const struct times *times = &merger->from->times;

	times_for_each(each, times, sample)
		if (is_in_part(each, merger->part))
			times_add_in_span(merger->into, merger->into->last_sample, each->time_ms,
					  merger->spans[each->span], times_weight(times, each));
}

/* Copies the spans that the part's samples may be in. A span with no samples here is copied too,
 * since its end matters to its samples in other profiles. */
static bool copy_spans(struct merger *merger)
{
	const struct profile *from = merger->from;
	const struct profile_part *part = merger->part;

	for (uint32_t number = 1; number <= from->spans.ids.count; number++) {
		const struct marked_span *span = spans_at(&from->spans, number);
		struct profile_info time = { .time_ns = span->start_ns,
					     .duration_ns = span->duration_ns };

		merger->spans[number] =
			(!part->time_range || profile_overlaps(&time, part->time_range)) &&
			(!part->in_spans || part->in_spans[number]);
	}
	for (size_t i = 0; i < from->times.count; i++)
		merger->spans[from->times.occurrences[i].span] |=
			is_in_part(&from->times.occurrences[i], part);
	return spans_merge(&merger->into->spans, &from->spans, merger->spans);
}

/* Fills merger->stack. Returns the depth, or -ENOMEM. */
static ssize_t copy_frames(struct merger *merger, struct stack_cursor stack)
{
	ssize_t depth = 0;

	for (uint32_t id; (id = stacks_next(&stack));) {
		if (!merger->locations[id])
			merger->locations[id] = copy_location(
				merger, merger->part->stand_ins ? merger->part->stand_ins[id] : id);
		if (!merger->locations[id])
			return -ENOMEM;
		merger->stack[depth++] = merger->locations[id];
	}
	return depth;
}

static uint32_t add_stack(struct merger *merger, size_t depth)
{
	return profile_add_stack(merger->into, 0, merger->stack, depth, depth);
}

/* Zero if there is none, or no room for it. */
static uint32_t copy_holder(struct merger *merger, uint32_t sample)
{
	ssize_t depth = profile_is_full(merger->into)
				? 0
				: copy_frames(merger, profile_holder_of(merger->from, sample));

	return depth > 0 ? add_stack(merger, (size_t)depth) : 0;
}

static bool has_key(const struct profile_label *labels, size_t count, uint32_t key)
{
	while (count--)
		if (labels[count].key == key)
			return true;
	return false;
}

static bool copy_labels(struct merger *merger, uint32_t set)
{
	const struct profile_part *part = merger->part;
	size_t count, kept = 0;
	const struct profile_label *labels = profile_label_set(merger->from, set, &count);

	if (!array_reserve(merger->labels, merger->label_capacity,
			   count + 1 + part->more_label_count) ||
	    !merger->labels)
		return false;
	for (size_t i = 0; i < count; i++) {
		uint32_t number = labels[i].value & PROFILE_LABEL_NUMBER;

		if (part->without_label &&
		    strcmp(profile_text(merger->from, labels[i].key), part->without_label) == 0)
			continue;
		merger->labels[kept].key = copy_string(merger, labels[i].key);
		merger->labels[kept++].value =
			copy_label_string(merger, labels[i].value ^ number) | number;
	}
	if (part->process)
		merger->labels[kept++] = merger->process_label;
	for (size_t i = 0; i < part->more_label_count; i++) {
		merger->labels[kept] = profile_label_from(merger->into, part->more_labels[i].key,
							  part->more_labels[i].value);
		kept += !has_key(merger->labels, kept, merger->labels[kept].key);
	}
	merger->label_sets[set] = profile_add_labels(merger->into, merger->labels, kept);
	return true;
}

static int copy_sample(struct merger *merger, uint32_t sample, const int64_t *values)
{
	struct profile_sample key = { .holder = copy_holder(merger, sample) };
	ssize_t depth = copy_frames(merger, profile_stack_of(merger->from, sample));
	uint32_t set = profile_sample_at(merger->from, sample)->label_set;

	if (depth < 0 || (!merger->label_sets[set] && !copy_labels(merger, set)))
		return -ENOMEM;
	if (merger->part->process)
		merger->stack[depth++] = merger->process_frame;
	key.label_set = merger->label_sets[set];
	key.stack = add_stack(merger, (size_t)depth);

	int err = profile_add_sample(merger->into, key, values);

	if (!err && !merger->part->without_times)
		copy_times(merger, sample);
	if (merger->part->new_ids)
		merger->part->new_ids[sample] = merger->into->last_sample;
	return err;
}

/* Whether there is a comment with the same key, or the same text if it has no key. */
static bool has_comment_like(const struct profile *profile, size_t count, const char *text)
{
	size_t length = strcspn(text, ":") + 1;

	for (size_t i = 0; i < count; i++)
		if (strncmp(profile_text(profile, profile->comments[i]), text, length) == 0)
			return true;
	return false;
}

static void copy_comments(struct merger *merger)
{
	struct profile *into = merger->into;
	const struct profile *from = merger->from;
	size_t own = into->comment_count;

	for (size_t i = 0; i < from->comment_count; i++) {
		const char *text = profile_text(from, from->comments[i]);

		if (into->comment_count == PROFILE_MAX_COMMENTS ||
		    has_comment_like(into, own, text) ||
		    (merger->part->without_comments && merger->part->without_comments[i]) ||
		    (merger->part->without_times &&
		     (strncmp(text, "times: ", 7) == 0 || strncmp(text, "spans: ", 7) == 0)))
			continue;

		uint32_t comment = copy_string(merger, from->comments[i]);

		if (comment != PROFILE_NO_ROOM)
			into->comments[into->comment_count++] = comment;
	}
}

void profile_widen(struct profile_info *into, const struct profile_info *from)
{
	if (!into->time_ns || !from->time_ns) {
		into->time_ns = into->time_ns ?: from->time_ns;
		if (__builtin_add_overflow(into->duration_ns, from->duration_ns,
					   &into->duration_ns))
			into->duration_ns = INT64_MAX;
		return;
	}

	int64_t end = profile_end_ns(into), other_end = profile_end_ns(from);

	if (into->time_ns > from->time_ns)
		into->time_ns = from->time_ns;
	into->duration_ns = (end > other_end ? end : other_end) - into->time_ns;
}

static struct profile_info time_covered(const struct profile *from,
					const struct time_range *time_range)
{
	struct profile_info info = from->info;

	if (time_range && from->times.resolution_ms) {
		info.time_ns = MAX(from->info.time_ns, time_range->from_ns);
		info.duration_ns =
			MAX(MIN(profile_end_ns(&from->info), time_range->to_ns), info.time_ns) -
			info.time_ns;
	}
	return info;
}

static void name_process(struct merger *merger, const char *name)
{
	char frame[256];

	snprintf(frame, sizeof(frame), "[%.250s]", name);
	merger->process_frame = profile_marker(merger->into, frame);
	merger->process_label.key = profile_string(merger->into, "process");
	merger->process_label.value = profile_string(merger->into, name);
}

static int copy_all(struct merger *merger)
{
	const struct profile *from = merger->from;
	const struct profile_part *part = merger->part;
	struct profile_info covered = time_covered(from, part->time_range);
	int64_t values[PROFILE_MAX_TYPES];
	int err = 0;

	if (!merger->strings || !merger->functions || !merger->mappings || !merger->locations ||
	    !merger->stack || !merger->spans || !merger->label_sets ||
	    (from->spans.ids.count && !part->without_times && !copy_spans(merger)) ||
	    (!part->without_times &&
	     !pauses_merge(&merger->into->pauses, &from->pauses, part->time_range)))
		return -ENOMEM;
	/* The main binary stays first, even if no sample is in it. */
	copy_mapping(merger, from->mappings.count ? 1 : 0);
	copy_comments(merger);
	if (part->process)
		name_process(merger, part->process);
	profile_widen(&merger->into->info, &covered);
	merger->into->info.period = merger->into->info.period ?: from->info.period;
	for (size_t type = 0; type < from->type_count; type++) {
		merger->into->moments[type].sum += from->moments[type].sum;
		merger->into->moments[type].squares += from->moments[type].squares;
	}
	if (!part->without_times)
		times_set_resolution(merger->into, from->times.resolution_ms);
	for (uint32_t sample = 1; !err && sample <= from->samples.count; sample++) {
		if (part->keep && !part->keep(sample, part->context))
			continue;
		if (!part->time_range && !part->in_spans)
			err = copy_sample(merger, sample, profile_values_of(from, sample));
		else if (values_in_part(from, sample, part, values))
			err = copy_sample(merger, sample, values);
	}
	spans_tidy(merger->into);
	pauses_tidy(merger->into);
	return err;
}

static uint32_t *new_ids(size_t highest)
{
	return calloc(highest + 1, sizeof(uint32_t));
}

int profile_merge_part(struct profile *into, const struct profile *from,
		       const struct profile_part *part, struct error *error)
{
	char ours[PROFILE_TYPES_TEXT], theirs[PROFILE_TYPES_TEXT];

	if (!profile_same_types(into, from))
		return error_set(error, EINVAL, "cannot add a profile of %s to one of %s",
				 profile_describe_types(from, theirs),
				 profile_describe_types(into, ours));

	struct merger merger = {
		.into = into,
		.from = from,
		.part = part,
		.strings = new_ids(from->strings.count),
		.functions = new_ids(from->functions.count),
		.mappings = new_ids(from->mappings.count),
		.locations = new_ids(from->locations.count),
		.spans = new_ids(from->spans.ids.count),
		.label_sets = new_ids(from->label_sets.count),
		.stack = new_ids(from->deepest + 1),
	};
	int err = copy_all(&merger);

	free(merger.strings);
	free(merger.functions);
	free(merger.mappings);
	free(merger.locations);
	free(merger.spans);
	free(merger.label_sets);
	free(merger.stack);
	free(merger.lines);
	free(merger.labels);
	return err ? profile_explain(err, error) : 0;
}

int profile_merge(struct profile *into, const struct profile *from, struct error *error)
{
	return profile_merge_part(into, from, &(struct profile_part){ 0 }, error);
}

struct profile *profile_copy_part(const struct profile *from, const struct profile_part *part)
{
	struct profile *copy = profile_new_like(from);
	struct error unused;

	if (copy && profile_merge_part(copy, from, part, &unused) == 0)
		return copy;
	profile_free(copy);
	return NULL;
}

void profile_forget_levels(struct profile *profile)
{
	for (size_t type = 0; type < profile->type_count; type++) {
		if (!profile_type_is_level(profile, type))
			continue;
		for (uint32_t sample = 1; sample <= profile->samples.count; sample++)
			profile_values_of(profile, sample)[type] = 0;
		profile->magnitudes[type] = 0;
	}
}
