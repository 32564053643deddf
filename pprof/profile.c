/* Builds profiles. */
#include "pprof/model.h"

#include "platform/base/array.h"
#include "platform/base/text.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* pprof looks for no file behind a mapping whose name is in brackets. */
static const char *const kind_files[FRAME_KINDS] = {
	[FRAME_UNKNOWN] = "[unknown code]",   [FRAME_INTERPRETED] = "[java interpreted]",
	[FRAME_COMPILED] = "[java compiled]", [FRAME_INLINED] = "[inlined]",
	[FRAME_JNI] = "[java native]",	      [FRAME_STUB] = "[jvm stub]",
	[FRAME_NATIVE] = "[native code]",     [FRAME_KERNEL] = "[kernel.kallsyms]",
	[FRAME_MARKER] = "[marker]",
};

struct profile *profile_new(void)
{
	return calloc(1, sizeof(struct profile));
}

static struct profile_type type_named(struct profile *profile, const char *name, const char *unit)
{
	uint32_t name_id = profile_string(profile, name);

	return (struct profile_type){ name_id, profile_string(profile, unit) };
}

struct profile_label profile_label_from(struct profile *profile, const char *key, const char *value)
{
	uint32_t key_string = profile_string(profile, key);

	return (struct profile_label){ key_string, profile_string(profile, value) };
}

size_t profile_add_type(struct profile *profile, const char *name, const char *unit)
{
	profile->types[profile->type_count] = type_named(profile, name, unit);
	return profile->type_count++;
}

static struct profile *whole_or_null(struct profile *profile)
{
	if (!profile->out_of_memory)
		return profile;
	profile_free(profile);
	return NULL;
}

struct profile *profile_new_for_event(enum event event, int64_t period)
{
	const struct event_info *info = &event_table[event];
	struct profile *profile = profile_new();

	if (!profile)
		return NULL;
	for (size_t i = 0; i < EVENT_MAX_TYPES && info->types[i].name; i++)
		profile_add_type(profile, info->types[i].name, info->types[i].unit);
	profile->period_type = type_named(profile, info->period.name, info->period.unit);
	profile->main_type = EVENT_MAIN_TYPE;
	profile->info.period = period;
	return whole_or_null(profile);
}

static struct profile_type copy_type(struct profile *into, const struct profile *from,
				     struct profile_type type)
{
	return type_named(into, profile_text(from, type.name), profile_text(from, type.unit));
}

struct profile *profile_new_like(const struct profile *model)
{
	struct profile *profile = profile_new();

	if (!profile)
		return NULL;
	for (size_t i = 0; i < model->type_count; i++)
		profile->types[i] = copy_type(profile, model, model->types[i]);
	profile->period_type = copy_type(profile, model, model->period_type);
	profile->type_count = model->type_count;
	profile->main_type = model->main_type;
	profile->info.period = model->info.period;
	return whole_or_null(profile);
}

void profile_free(struct profile *profile)
{
	if (!profile)
		return;
	intern_clear(&profile->strings);
	intern_clear(&profile->functions);
	intern_clear(&profile->mappings);
	intern_clear(&profile->locations);
	intern_clear(&profile->label_sets);
	intern_clear(&profile->stacks);
	intern_clear(&profile->samples);
	times_forget(profile);
	free(profile->values);
	free(profile->scratch);
	free(profile);
}

struct profile_info *profile_info(struct profile *profile)
{
	return &profile->info;
}

static size_t memory_without_times(const struct profile *profile)
{
	return sizeof(*profile) + intern_memory(&profile->strings) +
	       intern_memory(&profile->functions) + intern_memory(&profile->mappings) +
	       intern_memory(&profile->locations) + intern_memory(&profile->label_sets) +
	       intern_memory(&profile->stacks) + intern_memory(&profile->samples) +
	       profile->samples.count * profile->type_count * sizeof(*profile->values);
}

size_t profile_memory(const struct profile *profile)
{
	return memory_without_times(profile) + times_memory(&profile->times) +
	       spans_memory(&profile->spans) + pauses_memory(&profile->pauses);
}

void profile_set_limit(struct profile *profile, size_t bytes)
{
	if (!profile->full)
		profile->limit = bytes;
}

/* Times and spans give way first, so they never make it full. */
bool profile_is_full(const struct profile *profile)
{
	return profile->full || (profile->limit && memory_without_times(profile) >= profile->limit);
}

/* Ends the limit for a moment, for the few things that even a full profile must take. */
static size_t lift_limit(struct profile *profile)
{
	size_t limit = profile->limit;

	profile->limit = 0;
	return limit;
}

static bool has_room(struct profile *profile)
{
	if (!profile->limit)
		return true;
	profile->full = profile_is_full(profile);
	return !profile->full;
}

static uint32_t checked(struct profile *profile, uint32_t id)
{
	profile->out_of_memory |= !id;
	return profile->out_of_memory ? 0 : id;
}

static uint32_t store(struct profile *profile, struct intern *table, const void *key, size_t size)
{
	if (profile->out_of_memory)
		return 0;
	if (has_room(profile))
		return checked(profile, intern_add(table, key, size));
	return intern_find(table, key, size) ?: PROFILE_NO_ROOM;
}

static void *scratch(struct profile *profile, size_t size)
{
	if (size <= profile->scratch_capacity ||
	    array_grow(&profile->scratch, &profile->scratch_capacity, size, 1))
		return profile->scratch;
	profile->out_of_memory = true;
	return NULL;
}

/* Nearly every name is ASCII, which needs no repair. */
static bool is_plain(const char *text, size_t size)
{
	const uint64_t ones = UINT64_C(0x0101010101010101);
	uint64_t word, flaws = 0;
	size_t at = 0;

	for (; at + sizeof(word) <= size; at += sizeof(word)) {
		memcpy(&word, text + at, sizeof(word));
		flaws |= word | (word - ones); /* a zero byte borrows, and gets its top bit */
	}
	for (; at < size; at++)
		flaws |= (uint8_t)text[at] | (uint8_t)(text[at] - 1);
	return !(flaws & ones << 7);
}

uint32_t profile_string_of_size(struct profile *profile, const char *text, size_t size)
{
	char *repaired = size ? scratch(profile, 3 * size + 1) : NULL;

	if (!repaired)
		return 0;
	if (is_plain(text, size))
		memcpy(repaired, text, size);
	else
		size = text_repair(repaired, text, size);
	repaired[size] = '\0';
	return store(profile, &profile->strings, repaired, size + 1);
}

uint32_t profile_string(struct profile *profile, const char *text)
{
	return profile_string_of_size(profile, text, strlen(text));
}

uint32_t profile_label_string(struct profile *profile, const char *text)
{
	size_t used = intern_memory(&profile->strings) + intern_memory(&profile->label_sets);

	if (!profile->limit || used < profile->limit / 3 || !*text)
		return profile_string(profile, text);
	return intern_find(&profile->strings, text, strlen(text) + 1) ?: PROFILE_NO_ROOM;
}

uint32_t profile_function_from(struct profile *profile, const struct profile_function *function)
{
	return store(profile, &profile->functions, function, sizeof(*function));
}

uint32_t profile_function(struct profile *profile, const char *name, const char *system_name,
			  const char *file)
{
	struct profile_function function = { .name = profile_string(profile, name) };

	function.system_name = profile_string(profile, system_name);
	function.file = profile_string(profile, file);
	return profile_function_from(profile, &function);
}

uint32_t profile_mapping(struct profile *profile, const struct profile_mapping *mapping)
{
	return store(profile, &profile->mappings, mapping, sizeof(*mapping));
}

uint32_t profile_kind_mapping(struct profile *profile, enum frame_kind kind)
{
	if (!profile->kind_mappings[kind]) {
		size_t limit = lift_limit(profile);
		struct profile_mapping mapping = { .file = profile_string(profile,
									  kind_files[kind]) };

		profile->kind_mappings[kind] = profile_mapping(profile, &mapping);
		profile->limit = limit;
	}
	return profile->kind_mappings[kind];
}

enum frame_kind profile_kind_of(const struct profile *profile, uint32_t location)
{
	uint32_t mapping = profile_location_at(profile, location)->mapping;

	if (!mapping)
		return FRAME_UNKNOWN;

	const char *file = profile_text(profile, profile_mapping_at(profile, mapping)->file);

	for (enum frame_kind kind = 0; file[0] == '[' && kind < FRAME_KINDS; kind++)
		if (strncmp(file, kind_files[kind], strlen(kind_files[kind])) == 0)
			return kind;
	return file[0] ? FRAME_NATIVE : FRAME_UNKNOWN;
}

uint32_t profile_location(struct profile *profile, uint32_t mapping, uint64_t address,
			  const struct profile_line *lines, size_t line_count)
{
	size_t size = sizeof(struct profile_location) + line_count * sizeof(*lines);
	struct profile_location *location = scratch(profile, size);

	if (!location)
		return 0;
	*location = (struct profile_location){ address, mapping, (uint32_t)line_count };
	for (size_t i = 0; i < line_count; i++)
		location->lines[i] = lines[i];
	return store(profile, &profile->locations, location, size);
}

uint32_t profile_marker(struct profile *profile, const char *name)
{
	size_t limit = lift_limit(profile);
	struct profile_line line = { .function = profile_function(profile, name, "", "") };
	uint32_t location =
		profile_location(profile, profile_kind_mapping(profile, FRAME_MARKER), 0, &line, 1);

	profile->limit = limit;
	return location;
}

static size_t comment_index(const struct profile *profile, const char *key)
{
	size_t length = strlen(key), at = 0;

	for (; at < profile->comment_count; at++) {
		const char *comment = profile_text(profile, profile->comments[at]);

		if (strncmp(comment, key, length) == 0 && strncmp(comment + length, ": ", 2) == 0)
			break;
	}
	return at;
}

void profile_comment(struct profile *profile, const char *key, const char *value)
{
	size_t at = comment_index(profile, key);
	char *text;

	if (at == PROFILE_MAX_COMMENTS || asprintf(&text, "%s: %s", key, value) < 0)
		return;

	size_t limit = lift_limit(profile);

	profile->comments[at] = profile_string(profile, text);
	profile->comment_count += at == profile->comment_count;
	profile->limit = limit;
	free(text);
}

const char *profile_comment_of(const struct profile *profile, const char *key)
{
	size_t at = comment_index(profile, key);

	if (at == profile->comment_count)
		return NULL;
	return profile_text(profile, profile->comments[at]) + strlen(key) + 2;
}

/* Sorted by key, so that the order in which labels were given does not split a sample. */
uint32_t profile_add_labels(struct profile *profile, const struct profile_label *labels,
			    size_t count)
{
	struct profile_label *sorted = count ? scratch(profile, count * sizeof(*labels)) : NULL;
	size_t kept = 0;

	for (size_t i = 0; sorted && i < count; i++) {
		if (labels[i].key == PROFILE_NO_ROOM ||
		    (labels[i].value & ~PROFILE_LABEL_NUMBER) == PROFILE_NO_ROOM)
			continue;

		size_t at = kept++;

		for (; at > 0 && sorted[at - 1].key > labels[i].key; at--)
			sorted[at] = sorted[at - 1];
		sorted[at] = labels[i];
	}
	if (kept == 0)
		return 0;

	uint32_t set = store(profile, &profile->label_sets, sorted, kept * sizeof(*labels));

	return set == PROFILE_NO_ROOM ? 0 : set;
}

/* Markers are few, and losses must be counted even in a full profile. */
static bool is_lone_marker(const struct profile *profile, uint32_t callers,
			   const uint32_t *locations, size_t count)
{
	return !callers && count == 1 && locations[0] != PROFILE_NO_ROOM &&
	       profile_kind_of(profile, locations[0]) == FRAME_MARKER;
}

uint32_t profile_add_stack(struct profile *profile, uint32_t callers, const uint32_t *locations,
			   size_t count, size_t depth)
{
	if (profile->out_of_memory)
		return 0;
	if (!has_room(profile) && !is_lone_marker(profile, callers, locations, count))
		return stacks_extend(&profile->stacks, false, callers, locations, count)
			       ?: PROFILE_NO_ROOM;
	profile->deepest = MAX(profile->deepest, depth);
	return checked(profile, stacks_extend(&profile->stacks, true, callers, locations, count));
}

static uint32_t insert_sample(struct profile *profile, struct profile_sample sample)
{
	size_t known = profile->samples.count, width = profile->type_count;

	if (!sample.stack ||
	    !array_reserve(profile->values, profile->value_capacity, (known + 1) * width))
		return 0;
	memset(&profile->values[known * width], 0, width * sizeof(*profile->values));
	return intern_add(&profile->samples, &sample, sizeof(sample));
}

/* Adds at most one sample for each marker and label set, and label sets no longer grow. */
static uint32_t sample_when_full(struct profile *profile, struct profile_sample sample)
{
	uint32_t id = intern_find(&profile->samples, &sample, sizeof(sample));
	struct stack_cursor stack =
		stacks_open(&profile->stacks, sample.stack == PROFILE_NO_ROOM ? 0 : sample.stack);
	uint32_t leaf = stacks_next(&stack);

	sample.holder = 0;
	id = id ?: intern_find(&profile->samples, &sample, sizeof(sample));
	if (id)
		return id;
	if (!leaf || !is_lone_marker(profile, stacks_next(&stack), &leaf, 1)) {
		leaf = profile_marker(profile, "[truncated]");
		sample.stack = profile_add_stack(profile, 0, &leaf, 1, 1);
	}
	return insert_sample(profile, sample);
}

void profile_add_to(struct profile *profile, uint32_t sample, const int64_t *values)
{
	for (size_t i = 0; i < profile->type_count; i++) {
		profile_values_of(profile, sample)[i] += values[i];
		profile->magnitudes[i] += llabs(values[i]);
	}
}

int profile_add_sample(struct profile *profile, struct profile_sample key, const int64_t *values)
{
	for (size_t i = 0; i < profile->type_count; i++)
		if (values[i] == INT64_MIN || llabs(values[i]) > INT64_MAX - profile->magnitudes[i])
			return -EOVERFLOW;
	if (profile->out_of_memory)
		return -ENOMEM;

	uint32_t sample =
		has_room(profile) ? insert_sample(profile, key) : sample_when_full(profile, key);

	if (!sample)
		return -ENOMEM;
	profile->last_sample = sample;
	profile_add_to(profile, sample, values);
	return 0;
}

int profile_add(struct profile *profile, const uint32_t *locations, size_t location_count,
		const struct profile_label *labels, size_t label_count, const int64_t *values)
{
	uint32_t set = profile_add_labels(profile, labels, label_count);
	uint32_t stack = profile_add_stack(profile, 0, locations, location_count, location_count);

	return profile_add_sample(profile, (struct profile_sample){ stack, set, 0 }, values);
}

int profile_explain(int err, struct error *error)
{
	return error_set(error, -err, "%s",
			 err == -EOVERFLOW ? "the values add up to more than 63 bits can hold"
					   : "out of memory");
}
