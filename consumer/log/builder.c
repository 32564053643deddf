#include "consumer/log/builder.h"

#include "platform/base/array.h"
#include "platform/os/clock.h"
#include "pprof/causes.h"
#include "pprof/codec.h"
#include "pprof/model.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

enum {
	MAX_SYSTEM_NAME = 1024,
	MAX_NESTED_SPANS = 64,
	FIRST_LEVEL = 2, /* of the sample types */
};

static uint32_t add_function(struct profile *profile, const struct entry *entry)
{
	size_t at = 1;
	const char *name = entry_next_text(entry, &at), *system_name = entry_next_text(entry, &at);
	char whole[MAX_SYSTEM_NAME];

	/* pprof shows the system name when told to symbolise again, so it must stand alone. */
	if (*(const char *)entry_data(entry)) {
		char *end = mempcpy(whole, name, strnlen(name, sizeof(whole) - 1));

		end = mempcpy(end, system_name,
			      strnlen(system_name, whole + sizeof(whole) - 1 - end));
		*end = '\0';
		system_name = whole;
	}
	return profile_function(profile, name, system_name, entry_next_text(entry, &at));
}

static uint32_t add_mapping(struct profile *profile, const struct entry *entry)
{
	const struct mapping_fields *fields = entry_data(entry);
	struct profile_mapping mapping = { fields->start, fields->limit,
					   .file_offset = fields->file_offset };
	size_t at = sizeof(*fields);

	mapping.file = profile_string(profile, entry_next_text(entry, &at));
	mapping.build_id = profile_string(profile, entry_next_text(entry, &at));
	return profile_mapping(profile, &mapping);
}

struct target {
	struct profile *profile;
	const struct dictionary *dictionary;
	struct translation *translation;
	bool leaves_out_threads;
};

static uint32_t add_frame(const struct target *target, const struct entry *entry,
			  const uint32_t *refs)
{
	const struct frame_fields *fields = entry_data(entry);
	struct profile_line lines[ENTRY_MAX_REFS];
	struct profile *profile = target->profile;
	uint32_t mapping = refs[0];

	/* By name, since even a full profile takes a marker, unless it is one of endless many. */
	if (fields->kind == FRAME_MARKER) {
		const char *name = entry_next_text(
			dictionary_at(target->dictionary, entry->refs[1]), &(size_t){ 1 });

		if (strncmp(name, HELD_BY, strlen(HELD_BY)) != 0)
			return profile_marker(profile, name);
	}
	if (!mapping && fields->kind != FRAME_UNKNOWN)
		mapping = profile_kind_mapping(profile, fields->kind);
	for (size_t i = 1; i < entry->ref_count; i++)
		lines[i - 1] = (struct profile_line){ refs[i], fields->lines[i - 1] };
	return profile_location(profile, mapping, fields->address, lines, entry->ref_count - 1);
}

static bool is_own_label(const char *key)
{
	return strcmp(key, "thread") == 0 || strcmp(key, "state") == 0 ||
	       strcmp(key, LABEL_WAITS_FOR) == 0;
}

/* One more than the set's id, which may be zero. */
static uint32_t add_labels(const struct target *target, const struct entry *entry)
{
	struct profile *profile = target->profile;
	struct profile_label labels[READ_MAX_LABELS];
	bool is_foreign = strcmp(entry_next_text(entry, &(size_t){ 0 }), LABEL_PROCESS) == 0;
	size_t count = 0;

	for (size_t at = 0; at < entry->size && count < ARRAY_COUNT(labels);) {
		const char *key = entry_next_text(entry, &at), *value = entry_next_text(entry, &at);
		/* A sample keeps its thread and state when the program's labels have no more room.
		 */
		uint32_t (*add)(struct profile *, const char *) =
			is_own_label(key) ? profile_string : profile_label_string;

		if (target->leaves_out_threads &&
		    (strcmp(key, "thread") == 0 || (is_foreign && strcmp(key, LABEL_PID) == 0)))
			continue;
		labels[count].key = add(profile, key);
		labels[count++].value = add(profile, value);
	}
	return 1 + profile_add_labels(profile, labels, count);
}

static uint32_t add_entry(const struct entry *entry, const uint32_t *refs, void *context)
{
	const struct target *target = context;

	switch (entry->kind) {
	case ENTRY_FUNCTION:
		return add_function(target->profile, entry);
	case ENTRY_MAPPING:
		return add_mapping(target->profile, entry);
	case ENTRY_FRAME:
		return add_frame(target, entry, refs);
	case ENTRY_STACK:
		return profile_add_stack(target->profile, refs[0], refs + 1, entry->ref_count - 1,
					 *(const uint32_t *)entry_data(entry));
	default:
		return add_labels(target, entry);
	}
}

static uint32_t id_of(struct target *target, uint32_t id)
{
	return translation_of(target->translation, target->dictionary, id, add_entry, target);
}

/* Returns the number of the row's span. Those around it are open, and reach to the row's time. */
static uint32_t add_spans(const struct target *target, const struct row *row)
{
	const struct entry *nested[MAX_NESTED_SPANS];
	uint32_t number = 0;
	size_t count = 0;

	if (!row->span || !target->profile->times.resolution_ms)
		return 0;
	for (uint32_t id = row->span; id && count < ARRAY_COUNT(nested);
	     id = nested[count++]->refs[0])
		nested[count] = dictionary_at(target->dictionary, id);
	spans_tidy(target->profile);
	while (count-- > 0) {
		const struct span_fields *fields = entry_data(nested[count]);
		bool has_ended = count == 0 && row->kind == ROW_SPAN_END;
		int64_t open_ns = (int64_t)row->time_ms * (int64_t)MILLISECOND - fields->start_ns;
		struct marked_span span = { fields->id, fields->start_ns,
					    has_ended ? (int64_t)row->amount : MAX(open_ns, 0),
					    .parent = number,
					    .state = has_ended ? SPAN_ENDED : SPAN_OPEN };
		size_t at = sizeof(*fields);
		const char *name = entry_next_text(nested[count], &at);

		number = spans_add(&target->profile->spans, span, name,
				   entry_next_text(nested[count], &at));
	}
	return number;
}

static int add_values(struct target *target, const struct row *row, const int64_t *values)
{
	uint32_t stack = id_of(target, row->stack), labels = id_of(target, row->labels);

	if (target->translation->has_failed)
		return -ENOMEM;

	const struct entry *entry = labels ? dictionary_at(target->dictionary, row->labels) : NULL;
	struct profile_sample key = { stack, .label_set = labels ? labels - 1 : 0 };

	if (entry && entry->ref_count && !target->leaves_out_threads)
		key.holder = id_of(target, entry->refs[0]);
	return profile_add_sample(target->profile, key, values);
}

static int add_pause(const struct target *target, const struct row *row)
{
	if (!row->labels || !target->profile->times.resolution_ms)
		return 0;

	const struct entry *entry = dictionary_at(target->dictionary, row->labels);
	const char *operation = "", *cause = "";
	struct pause pause = { 0 };

	for (size_t at = 0; at < entry->size;) {
		const char *key = entry_next_text(entry, &at), *value = entry_next_text(entry, &at);

		/* The first pid is the one that the owner of a process tree has put in front. */
#define READ(name)                                                                                 \
	if (!pause.name && strcmp(key, #name) == 0)                                                \
		pause.name = strtoll(value, NULL, 10);
		PAUSE_NUMBERS(READ)
#undef READ
		operation = strcmp(key, "operation") == 0 ? value : operation;
		cause = strcmp(key, "cause") == 0 ? value : cause;
	}
	if (!pause_is_sound(&pause))
		return 0;
	pauses_tidy(target->profile);
	return pauses_add(&target->profile->pauses, pause, operation, cause) ? 0 : -ENOMEM;
}

/* What the first `steps` of `all` have of a value. */
static int64_t share(uint64_t value, uint64_t steps, uint64_t all)
{
	return (int64_t)(value / all * steps + value % all * steps / all);
}

/* The count and amount of some of a row's steps. */
static void values_between(const struct row *row, uint64_t from, uint64_t to, uint64_t steps,
			   int64_t *values)
{
	int64_t before = share(row->count, from, steps), after = share(row->count, to, steps);

	values[0] = after - before;
	values[1] = row->count > 1
			    ? share(row->amount, after, row->count) -
				      share(row->amount, before, row->count)
			    : share(row->amount, to, steps) - share(row->amount, from, steps);
}

static uint64_t steps_of(const struct row *row)
{
	return row->count > 1 ? MIN(row->count, row->length_ms + 1U)
			      : row->length_ms / ROW_STEP_MS + 1U;
}

static int64_t time_of_step(const struct row *row, uint64_t step, uint64_t steps)
{
	return (int64_t)row->time_ms -
	       (steps > 1 ? (int64_t)(row->length_ms * (steps - 1 - step) / (steps - 1)) : 0);
}

static int add_sample(struct target *target, const struct row *row, int64_t from_ms)
{
	int64_t values[EVENT_MAX_TYPES] = { row->count, (int64_t)row->amount };
	uint64_t steps = steps_of(row), step = 0;
	struct profile *profile = target->profile;

	while (step < steps && time_of_step(row, step, steps) < from_ms)
		step++;
	if (step == steps)
		return 0;
	if (step > 0)
		values_between(row, step, steps, steps, values);

	int err = add_values(target, row, values);
	uint32_t span = add_spans(target, row);

	for (; !err && profile->times.resolution_ms && step < steps; step++) {
		if (steps > 1)
			values_between(row, step, step + 1, steps, values);
		times_add_in_span(profile, profile->last_sample, time_of_step(row, step, steps),
				  span, values);
	}
	return err;
}

static void add_checkpoint(struct target *target, const struct row *row)
{
	const struct entry *header = dictionary_at(target->dictionary, row->stack);
	struct profile *profile = target->profile;

	profile->info.period = profile->info.period ?: (int64_t)row->amount;
	if (profile->magnitudes[FIRST_LEVEL] || profile->magnitudes[FIRST_LEVEL + 1])
		profile_forget_levels(profile);
	id_of(target, header->refs[0]);
	for (size_t at = 0; at < header->size;) {
		const char *key = entry_next_text(header, &at),
			   *value = entry_next_text(header, &at);
		const char *known = profile_comment_of(profile, key);

		if (!known || strcmp(known, value) != 0)
			profile_comment(profile, key, value);
	}
}

static struct profile *profile_for(struct builder *builder, enum event event)
{
	struct profile **profile = &builder->bundle.profiles[event];

	if (!*profile && (*profile = profile_new_for_event(event, 0)))
		profile_set_limit(*profile, PROFILE_LIMIT_BYTES);
	if (*profile && builder->keeps_times && !builder->only_sums)
		times_set_resolution(*profile, 1);
	return *profile;
}

void builder_add(struct builder *builder, const struct dictionary *dictionary,
		 const struct row *row)
{
	struct target target = { profile_for(builder, row->event), dictionary,
				 &builder->translations[row->event], builder->only_sums };
	int err = 0;

	if (!target.profile)
		err = -ENOMEM;
	else if (row->kind == ROW_SAMPLE)
		err = add_sample(&target, row, builder->from_ms);
	else if (row->kind == ROW_LEVEL)
		err = add_values(&target, row,
				 (int64_t[]){ [FIRST_LEVEL] = row->count, (int64_t)row->amount });
	else if (row->kind == ROW_CHECKPOINT)
		add_checkpoint(&target, row);
	else if ((int64_t)row->time_ms >= builder->from_ms && row->kind == ROW_PAUSE)
		err = add_pause(&target, row);
	else if ((int64_t)row->time_ms >= builder->from_ms)
		add_spans(&target, row);
	builder->err = builder->err ?: err;
}

int builder_adopt(struct builder *builder, enum event event, struct profile *profile,
		  struct error *error)
{
	struct profile *model =
		builder->bundle.profiles[event] ? NULL : profile_new_for_event(event, 0);
	bool fits = model && profile_same_types(model, profile);
	/* Otherwise it is copied, which checks its types. */
	int err = fits ? bundle_adopt(&builder->bundle, event, profile, error)
		       : bundle_add(&builder->bundle, event, profile, error);

	if (!fits)
		profile_free(profile);
	profile_free(model);
	return err;
}

int builder_take(struct builder *builder, struct bundle *bundle, struct error *error)
{
	int err = builder->err;

	*bundle = builder->bundle;
	for (enum event event = 0; event < EVENT_COUNT; event++)
		if (bundle->profiles[event])
			spans_settle_doubts(bundle->profiles[event]);
	builder->bundle = (struct bundle){ 0 };
	builder_clear(builder);
	return err ? profile_explain(err, error) : 0;
}

void builder_clear(struct builder *builder)
{
	bundle_clear(&builder->bundle);
	for (enum event event = 0; event < EVENT_COUNT; event++)
		translation_clear(&builder->translations[event]);
	builder->err = 0;
}
