#include "report/filter.h"

#include "report/frames.h"

#include <errno.h>
#include <regex.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
	MAX_RULES = 64 /* a bit for each in a uint64_t */
};

struct filter_rule {
	enum filter_kind kind;
	char key[128]; /* of the label, if the rule is about one */
	const char *text, *pattern;
	bool is_regex;
	regex_t regex;
	uint64_t group; /* the bit of the first rule that this is an alternative to */
};

struct run {
	const struct filter *filter;
	struct frames frames;
	uint64_t *name_groups;	/* by text: the groups that a frame of that name satisfies */
	uint64_t *label_groups; /* by label set */
	uint64_t required, forbidden;
	bool focus, out_of_memory;
};

static int parse_rule(struct filter_rule *rule, const char *text, struct error *error)
{
	size_t key_size = strcspn(text, "=");
	char reason[128];

	rule->text = rule->pattern = text;
	if (rule->kind == FILTER_THREAD)
		strncpy(rule->key, "thread", sizeof(rule->key));
	if (rule->kind == FILTER_LABEL) {
		if (!key_size || !text[key_size] || key_size >= sizeof(rule->key))
			return error_set(error, EINVAL, "a label filter is KEY=VALUE, not '%s'",
					 text);
		memcpy(rule->key, text, key_size);
		rule->pattern = text + key_size + 1;
	}

	size_t size = strlen(rule->pattern);

	/* As a regular expression, [unsampled] would match nearly every name. */
	rule->is_regex = size == 0 || rule->pattern[0] != '[' ||
			 strchr(rule->pattern, ']') != rule->pattern + size - 1;

	int status = rule->is_regex ? regcomp(&rule->regex, rule->pattern, REG_EXTENDED) : 0;

	if (status == 0)
		return 0;
	regerror(status, &rule->regex, reason, sizeof(reason));
	return error_set(error, EINVAL, "'%s' is not a regular expression: %s", rule->pattern,
			 reason);
}

int filter_add(struct filter *filter, enum filter_kind kind, const char *text, struct error *error)
{
	if (filter->count == MAX_RULES)
		return error_set(error, E2BIG, "more filters than the limit of %d", MAX_RULES);
	filter->rules = filter->rules ?: calloc(MAX_RULES, sizeof(*filter->rules));
	if (!filter->rules)
		return profile_explain(-ENOMEM, error);

	struct filter_rule *rule = &filter->rules[filter->count], *first = filter->rules;

	*rule = (struct filter_rule){ .kind = kind };

	int err = parse_rule(rule, text, error);

	if (err)
		return err;
	while (first->kind != kind || strcmp(first->key, rule->key) != 0)
		first++;
	rule->group = UINT64_C(1) << (first - filter->rules);
	filter->count++;
	return 0;
}

/* A pattern also matches as plain text, so that a name like Outer$Inner can be pasted. */
static bool matches(const struct filter_rule *rule, const char *text)
{
	bool whole = rule->kind == FILTER_LABEL;
	regmatch_t match;

	if (whole ? strcmp(text, rule->pattern) == 0 : strstr(text, rule->pattern) != NULL)
		return true;
	return rule->is_regex && regexec(&rule->regex, text, whole, &match, 0) == 0 &&
	       (!whole || (match.rm_so == 0 && !text[match.rm_eo]));
}

/* The groups that a label satisfies, or a frame's name if `key` is "". */
static uint64_t groups_of(const struct filter *filter, const char *key, const char *text)
{
	uint64_t groups = 0;

	for (size_t i = 0; i < filter->count; i++)
		if (strcmp(filter->rules[i].key, key) == 0 && matches(&filter->rules[i], text))
			groups |= filter->rules[i].group;
	return groups;
}

static bool prepare(struct run *run, const struct profile *profile)
{
	const struct intern *sets = &profile->label_sets;

	if (!frames_use(&run->frames, profile) || !frames_add_text(&run->frames, "[unknown]"))
		return false;
	run->name_groups = calloc((size_t)run->frames.texts.count + 1, sizeof(uint64_t));
	run->label_groups = calloc((size_t)sets->count + 1, sizeof(uint64_t));
	if (!run->name_groups || !run->label_groups)
		return false;
	for (uint32_t id = 1; id <= run->frames.texts.count; id++)
		run->name_groups[id] = groups_of(run->filter, "", frames_text(&run->frames, id));
	for (uint32_t set = 1; set <= sets->count; set++) {
		size_t count;
		const struct profile_label *labels = profile_label_set(profile, set, &count);

		for (size_t i = 0; i < count; i++)
			if (labels[i].key)
				run->label_groups[set] |=
					groups_of(run->filter, profile_text(profile, labels[i].key),
						  profile_label_text(profile, &labels[i]));
	}
	for (size_t i = 0; i < run->filter->count; i++) {
		const struct filter_rule *rule = &run->filter->rules[i];

		if (rule->kind == FILTER_IGNORE)
			run->forbidden |= rule->group;
		else if (rule->kind != FILTER_FOCUS || run->focus)
			run->required |= rule->group;
	}
	return true;
}

static bool passes(uint32_t sample, void *context)
{
	struct run *run = context;
	uint64_t groups =
		run->label_groups[profile_sample_at(run->frames.profile, sample)->label_set];
	size_t depth = frames_expand(&run->frames, sample);

	run->out_of_memory |= !depth;
	while (depth--)
		groups |= run->name_groups[run->frames.stack[depth]];
	return (groups & run->required) == run->required && !(groups & run->forbidden);
}

/* Leaves a note, lest the part be taken for the whole. */
static void describe(const struct filter *filter, struct profile *profile)
{
	static const char *const names[] = { "focus", "ignore", "thread", "label" };
	char text[512];
	size_t used = 0;

	for (size_t i = 0; i < filter->count && used < sizeof(text); i++)
		used += (size_t)snprintf(text + used, sizeof(text) - used, "%s--%s %s",
					 i ? " " : "", names[filter->rules[i].kind],
					 filter->rules[i].text);
	profile_comment(profile, "filter", text);
}

int filter_apply(const struct filter *filter, bool focus, struct profile **profile,
		 struct error *error)
{
	if (!filter->count)
		return 0;

	struct run run = { .filter = filter, .focus = focus, .frames.detail = FRAMES_BY_NAME };
	struct profile_part part = { .keep = passes, .context = &run };
	struct profile *kept = profile_new_like(*profile);
	int err = 0;

	run.out_of_memory = !kept || !prepare(&run, *profile);
	if (!run.out_of_memory)
		err = profile_merge_part(kept, *profile, &part, error);
	if (run.out_of_memory)
		err = profile_explain(-ENOMEM, error);
	frames_clear(&run.frames);
	free(run.name_groups);
	free(run.label_groups);
	if (err) {
		profile_free(kept);
		return err;
	}
	describe(filter, kept);
	profile_free(*profile);
	*profile = kept;
	return 0;
}

void filter_clear(struct filter *filter)
{
	for (size_t i = 0; i < filter->count; i++)
		if (filter->rules[i].is_regex)
			regfree(&filter->rules[i].regex);
	free(filter->rules);
	*filter = (struct filter){ 0 };
}
