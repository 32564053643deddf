#include "cli/report/filter.h"

#include "cli/report/pattern.h"
#include "cli/report/process_labels.h"
#include "formats/describe.h"
#include "formats/frames.h"
#include "platform/base/array.h"
#include "platform/base/jvm_languages.h"
#include "platform/base/writer.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
	MAX_RULES = 64 /* a bit for each in a uint64_t */
};

/* The id of the span that stands for all those which are known to pass. */
#define PASSED_SPANS UINT64_MAX

struct filter_rule {
	enum filter_kind kind;
	char key[128]; /* of the label, if the rule is about one */
	const char *text;
	bool is_apart;
	struct pattern pattern;
	uint64_t group; /* the bit of the first rule that this is an alternative to */
};

struct run {
	struct filter *filter;
	struct frames frames;
	uint64_t *name_groups; /* by text - 1: the groups that a frame of that name satisfies */
	size_t name_count, name_capacity;
	uint64_t *label_groups; /* by label set */
	bool *in_spans;
	uint64_t required, forbidden;
	bool focus, out_of_memory;
};

#define for_each_rule(rule, filter)                                                                \
	for (struct filter_rule * (rule) = (filter)->rules;                                        \
	     (rule) && (rule) < (filter)->rules + (filter)->count; (rule)++)

static int parse_rule(struct filter_rule *rule, const char *text, struct error *error)
{
	size_t key_size = strcspn(text, "=");

	rule->text = text;
	if (rule->kind == FILTER_THREAD)
		strncpy(rule->key, "thread", sizeof(rule->key));
	if (rule->kind != FILTER_LABEL)
		return pattern_init(&rule->pattern, text, false, error);
	if (!key_size || !text[key_size] || key_size >= sizeof(rule->key))
		return error_set(error, EINVAL, "a label filter is KEY=VALUE, not '%s'", text);
	memcpy(rule->key, text, key_size);
	return pattern_init(&rule->pattern, text + key_size + 1, true, error);
}

int filter_add(struct filter *filter, enum filter_kind kind, const char *text, struct error *error)
{
	if (filter->count == MAX_RULES)
		return error_set(error, E2BIG, "more filters than the limit of %d", MAX_RULES);
	filter->rules = filter->rules ?: calloc(MAX_RULES, sizeof(*filter->rules));
	if (!filter->rules)
		return profile_explain(-ENOMEM, error);

	struct filter_rule *rule = &filter->rules[filter->count], *first = filter->rules;

	*rule = (struct filter_rule){ .kind = kind, .is_apart = filter->adds_apart };

	int err = parse_rule(rule, text, error);

	if (err)
		return err;
	while (first->kind != kind || first->is_apart != rule->is_apart ||
	       strcmp(first->key, rule->key) != 0)
		first++;
	rule->group = UINT64_C(1) << (first - filter->rules);
	filter->count++;
	return 0;
}

/* The groups that a label satisfies, or a frame's name if `key` is "". */
static uint64_t groups_of(const struct filter *filter, const char *key, const char *text)
{
	uint64_t groups = 0;

	for_each_rule(rule, filter)
		if (rule->kind != FILTER_SPAN && strcmp(rule->key, key) == 0 &&
		    pattern_matches(&rule->pattern, text))
			groups |= rule->group;
	return groups;
}

/* A name passes as the JVM has it, and as a report may show it. */
static uint64_t groups_of_name(const struct filter *filter, const char *name)
{
	uint64_t groups = groups_of(filter, "", name);
	struct writer written = { 0 };

	for (enum jvm_language language = LANGUAGE_OTHER + 1;
	     language < LANGUAGE_COUNT && strchr(name, '$'); language++) {
		languages_print_name(writer_rewind(&written), language, name);
		groups |= groups_of(filter, "", writer_string(&written));
	}
	writer_close(&written);
	return groups;
}

/* Frames that stand for threads are named as they come. */
static bool match_new_names(struct run *run)
{
	if (!array_reserve(run->name_groups, run->name_capacity, run->frames.texts.count))
		return false;
	for (; run->name_count < run->frames.texts.count; run->name_count++) {
		char *name = strdup(frames_text(&run->frames, (uint32_t)run->name_count + 1));

		if (!name)
			return false;
		run->name_groups[run->name_count] = groups_of_name(run->filter, name);
		if (run->filter->stable_names) {
			frames_make_stable(&run->frames, name);
			run->name_groups[run->name_count] |= groups_of_name(run->filter, name);
		}
		free(name);
	}
	return true;
}

bool filter_asks_for_label(const struct filter *filter, const char *key)
{
	for_each_rule(rule, filter)
		if (rule->kind == FILTER_LABEL && (!key || strcmp(rule->key, key) == 0))
			return true;
	return false;
}

/* The groups that the process's labels satisfy. `asked` gets all that are about those. */
static uint64_t groups_of_process(const struct filter *filter, const struct profile *profile,
				  uint64_t *asked)
{
	uint64_t groups = 0;

	*asked = 0;
	for_each_rule(rule, filter) {
		const char *value = *rule->key ? process_label(profile, rule->key) : NULL;

		*asked |= value ? rule->group : 0;
		if (value && pattern_matches(&rule->pattern, value))
			groups |= rule->group;
	}
	return groups;
}

bool filter_chooses_process(const struct filter *filter, const struct profile *profile)
{
	uint64_t asked, groups = groups_of_process(filter, profile, &asked);

	return asked && groups == asked;
}

static uint64_t groups_about(const struct filter *filter, const char *key)
{
	uint64_t groups = 0;

	for_each_rule(rule, filter)
		groups |= strcmp(rule->key, key) == 0 ? rule->group : 0;
	return groups;
}

static bool match_labels(struct run *run, const struct profile *profile)
{
	uint64_t asked, of_process = groups_of_process(run->filter, profile, &asked);

	run->label_groups = calloc((size_t)profile->label_sets.count + 1, sizeof(uint64_t));
	for (uint32_t set = 0; run->label_groups && set <= profile->label_sets.count; set++) {
		size_t count;
		const struct profile_label *labels = profile_label_set(profile, set, &count);
		uint64_t inherited = of_process;

		for (size_t i = 0; i < count; i++) {
			const char *key = profile_text(profile, labels[i].key);

			if (!*key)
				continue;
			inherited &= ~groups_about(run->filter, key);
			run->label_groups[set] |= groups_of(
				run->filter, key, profile_label_text(profile, &labels[i]));
		}
		run->label_groups[set] |= inherited;
	}
	return run->label_groups;
}

static bool is_named(const struct filter *filter, const struct spans *spans,
		     const struct marked_span *span)
{
	uint64_t asked = 0, groups = 0;

	for_each_rule(rule, filter) {
		if (rule->kind != FILTER_SPAN)
			continue;
		if (pattern_matches(&rule->pattern, spans_text(spans, span->name)) ||
		    (span->trace_id &&
		     strcasecmp(rule->text, spans_text(spans, span->trace_id)) == 0))
			groups |= rule->group;
		asked |= rule->group;
	}
	return groups == asked;
}

static bool is_slow(struct filter *filter, const struct marked_span *span)
{
	if (!filter->has_slower_than)
		return true;
	if ((uint64_t)span->duration_ns <= filter->slower_than_ns)
		return false;
	if (span->state == SPAN_SUMMARY)
		filter->joined_ns = MAX(filter->joined_ns, span->duration_ns);
	return span->state != SPAN_SUMMARY;
}

bool filter_passes_span(struct filter *filter, const struct spans *spans, uint32_t number)
{
	const struct marked_span *span = spans_at(spans, number);

	return span->id == PASSED_SPANS || (is_named(filter, spans, span) && is_slow(filter, span));
}

static bool match_spans(struct run *run, const struct spans *spans)
{
	run->in_spans = calloc((size_t)spans->ids.count + 1, sizeof(*run->in_spans));
	for (uint32_t number = 1; run->in_spans && number <= spans->ids.count; number++)
		run->in_spans[number] = run->in_spans[spans_at(spans, number)->parent] ||
					filter_passes_span(run->filter, spans, number);
	return run->in_spans;
}

bool filter_settle_spans(struct filter *filter, struct profile *profile)
{
	const struct spans *spans = &profile->spans;
	struct spans settled = { 0 };
	struct marked_span stand_in = { .id = PASSED_SPANS, .state = SPAN_ENDED };
	uint32_t *numbers = calloc((size_t)spans->ids.count + 1, sizeof(*numbers));
	uint32_t passed = spans->ids.count ? spans_add(&settled, stand_in, "", "") : 0;
	bool whole = numbers && (passed || !spans->ids.count);

	for (uint32_t number = 1; whole && number <= spans->ids.count; number++) {
		const struct marked_span *span = spans_at(spans, number);

		numbers[number] = numbers[span->parent];
		if (numbers[number] == passed || filter_passes_span(filter, spans, number))
			numbers[number] = passed;
		else if (span->state == SPAN_OPEN && is_named(filter, spans, span))
			/* It may yet turn out to be slow. */
			whole = (numbers[number] =
					 spans_add_copy(&settled, spans, number, numbers));
	}
	if (whole)
		spans_replace(profile, &settled, numbers);
	spans_clear(&settled);
	free(numbers);
	return whole && times_join_by_span(profile);
}

bool filter_picks_spans(const struct filter *filter)
{
	for_each_rule(rule, filter)
		if (rule->kind == FILTER_SPAN)
			return true;
	return filter->has_slower_than;
}

int filter_explain_no_spans(struct error *error)
{
	return error_set(error, ENOENT,
			 "no sample is in a span: a program marks those with Sigwalk.span or "
			 "sigwalk_span_begin, and only pprof with times keeps them");
}

static bool prepare(struct run *run, const struct profile *profile)
{
	for_each_rule(rule, run->filter) {
		if (rule->kind == FILTER_IGNORE)
			run->forbidden |= rule->group;
		else if (rule->kind != FILTER_SPAN && (rule->kind != FILTER_FOCUS || run->focus))
			run->required |= rule->group;
	}
	return frames_use(&run->frames, profile) && match_labels(run, profile) &&
	       (run->filter->leaves_spans || !filter_picks_spans(run->filter) ||
		match_spans(run, &profile->spans));
}

static bool passes(uint32_t sample, void *context)
{
	struct run *run = context;
	uint64_t groups =
		run->label_groups[profile_sample_at(run->frames.profile, sample)->label_set];
	size_t depth = frames_expand(&run->frames, sample);

	run->out_of_memory |= !depth || !match_new_names(run);
	while (!run->out_of_memory && depth--)
		groups |= run->name_groups[run->frames.stack[depth] - 1];
	return (groups & run->required) == run->required && !(groups & run->forbidden);
}

/* Leaves a note, lest the part be taken for the whole. */
static void describe(const struct filter *filter, struct profile *profile)
{
	static const char *const names[] = { "focus", "ignore", "thread", "label", "span" };
	struct writer text = { 0 };

	for_each_rule(rule, filter)
		writer_printf(&text, "%s--%s %.512s", text.size ? " " : "", names[rule->kind],
			      rule->text);
	if (filter->has_slower_than)
		writer_printf(
			&text, "%s--slower-than %s", text.size ? " " : "",
			describe_quantity((double)filter->slower_than_ns, "nanoseconds").text);
	profile_comment(profile, "filter", writer_string(&text));
	writer_close(&text);
}

int filter_apply(struct filter *filter, bool focus, struct profile **profile, struct error *error)
{
	if (filter_is_empty(filter))
		return 0;

	struct run run = { .filter = filter,
			   .focus = focus,
			   .frames = { .detail = FRAMES_BY_NAME,
				       .threads = filter->threads,
				       .keeps_jvm_names = true } };
	struct profile *kept = profile_new_like(*profile);
	int err = 0;

	run.out_of_memory = !kept || !prepare(&run, *profile);

	struct profile_part part = { .keep = passes, .context = &run, .in_spans = run.in_spans };

	if (!run.out_of_memory)
		err = profile_merge_part(kept, *profile, &part, error);
	if (run.out_of_memory)
		err = profile_explain(-ENOMEM, error);
	frames_clear(&run.frames);
	free(run.name_groups);
	free(run.label_groups);
	free(run.in_spans);
	if (err) {
		profile_free(kept);
		return err;
	}
	describe(filter, kept);
	profile_free(*profile);
	*profile = kept;
	return 0;
}

void filter_pool_findings(struct filter *filter, const struct filter *other)
{
	filter->joined_ns = MAX(filter->joined_ns, other->joined_ns);
	for_each_rule(rule, filter)
		for_each_rule(twin, other)
			if (rule->text == twin->text)
				rule->pattern.has_matched |= twin->pattern.has_matched;
}

int filter_check_patterns(const struct filter *filter, struct error *error)
{
	for_each_rule(rule, filter)
		if (*rule->pattern.flaw && !rule->pattern.has_matched)
			return error_set(error, EINVAL,
					 "no name holds '%s', and it is "
					 "not a regular expression: %s",
					 rule->pattern.text, rule->pattern.flaw);
	return 0;
}

void filter_clear(struct filter *filter)
{
	for_each_rule(rule, filter)
		pattern_clear(&rule->pattern);
	free(filter->rules);
	*filter = (struct filter){ 0 };
}
