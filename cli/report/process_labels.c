#include "cli/report/process_labels.h"

#include "platform/base/array.h"
#include "platform/base/writer.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#define LABEL_PREFIX "label "
#define MERGED_PREFIX "merged "

enum {
	MOST_LISTED_VALUES = 20
};

/* The comments that are of one process, beside those of LABEL_PREFIX. */
static const struct {
	const char *key;
	bool is_label;
} process_comments[] = {
	{ "service", true },  { "host", true },	     { "pid", true },
	{ "command", false }, { "instance", false }, { "jvm", false },
};

static const char *comment_at(const struct profile *profile, size_t index)
{
	return profile_text(profile, profile->comments[index]);
}

static bool has_prefix(const char *text)
{
	return strncmp(text, LABEL_PREFIX, strlen(LABEL_PREFIX)) == 0;
}

static bool is_of_process(const char *comment, bool *is_label)
{
	const char *end = strstr(comment, ": ");

	*is_label = end && has_prefix(comment);
	for (size_t i = 0; end && i < ARRAY_COUNT(process_comments); i++) {
		const char *key = process_comments[i].key;

		if ((size_t)(end - comment) == strlen(key) && !strncmp(comment, key, strlen(key))) {
			*is_label = process_comments[i].is_label;
			return true;
		}
	}
	return *is_label;
}

static const char *given_label(const struct profile *profile, const char *key)
{
	char comment[160];

	snprintf(comment, sizeof(comment), LABEL_PREFIX "%s", key);
	return profile_comment_of(profile, comment);
}

const char *process_label(const struct profile *profile, const char *key)
{
	const char *value = given_label(profile, key);

	for (size_t i = 0; !value && i < ARRAY_COUNT(process_comments); i++)
		if (process_comments[i].is_label && strcmp(process_comments[i].key, key) == 0)
			value = profile_comment_of(profile, key);
	return value;
}

const char *process_label_of_sample(const struct profile *profile, uint32_t sample, const char *key)
{
	return profile_label_of(profile, sample, key) ?: process_label(profile, key);
}

bool process_label_at(const struct profile *profile, size_t comment, struct process_label *label)
{
	const char *text = comment_at(profile, comment), *end = strstr(text, ": ");
	bool is_label;

	if (!is_of_process(text, &is_label) || !is_label)
		return false;

	const char *key = text + (has_prefix(text) ? strlen(LABEL_PREFIX) : 0);

	snprintf(label->key, sizeof(label->key), "%.*s", (int)(end - key), key);
	label->value = end + strlen(": ");
	return *label->key && (has_prefix(text) || !given_label(profile, label->key));
}

static bool has_comment(const struct profile *profile, const char *text)
{
	for (size_t i = 0; i < profile->comment_count; i++)
		if (strcmp(comment_at(profile, i), text) == 0)
			return true;
	return false;
}

/* What one profile says of its process and the other does not. */
struct difference {
	bool comments[PROFILE_MAX_COMMENTS];
	struct process_label labels[PROFILE_MAX_COMMENTS];
	struct label_texts texts[PROFILE_MAX_COMMENTS];
	struct profile_part part;
};

static void find_difference(struct difference *difference, const struct profile *profile,
			    const struct profile *other, struct label_needs needs)
{
	size_t count = 0;

	for (size_t i = 0; i < profile->comment_count; i++) {
		struct process_label *label = &difference->labels[count];
		const char *text = comment_at(profile, i);
		bool is_label;

		difference->comments[i] =
			is_of_process(text, &is_label) && !has_comment(other, text);
		if (difference->comments[i] && process_label_at(profile, i, label) &&
		    (!needs.has || needs.has(label->key, needs.context)))
			difference->texts[count++] =
				(struct label_texts){ label->key, label->value };
	}
	difference->part = (struct profile_part){ .more_labels = difference->texts,
						  .more_label_count = count,
						  .without_comments = difference->comments };
}

/* Copies the samples at most once for each key, since that then leaves the comments for good. */
static bool give_up_difference(struct profile **profile, const struct difference *difference)
{
	struct profile *own = *profile;
	size_t kept = 0;

	if (difference->part.more_label_count) {
		struct profile *copy = profile_copy_part(own, &difference->part);

		if (copy) {
			profile_free(own);
			*profile = copy;
		}
		return copy;
	}
	for (size_t i = 0; i < own->comment_count; i++)
		if (!difference->comments[i])
			own->comments[kept++] = own->comments[i];
	own->comment_count = kept;
	return true;
}

static void note_moved(struct profile *profile, const struct difference *difference)
{
	char key[sizeof(MERGED_PREFIX) + sizeof(difference->labels[0].key)];

	for (size_t i = 0; i < difference->part.more_label_count; i++) {
		snprintf(key, sizeof(key), MERGED_PREFIX "%s", difference->labels[i].key);
		profile_comment(profile, key, "");
	}
}

static void list_values(const struct profile *profile, const char *key, struct writer *out)
{
	struct intern seen = { 0 };

	for (uint32_t sample = 1; sample <= profile->samples.count; sample++) {
		const char *value = profile_label_of(profile, sample, key);
		uint32_t known = seen.count;

		if (!value || intern_add(&seen, value, strlen(value)) <= known)
			continue;
		writer_printf(out, "%s%s", known ? ", " : "",
			      known < MOST_LISTED_VALUES ? value : "...");
		if (known == MOST_LISTED_VALUES)
			break;
	}
	intern_clear(&seen);
}

void process_labels_list_merged(struct profile *profile)
{
	struct writer values = { 0 };
	char key[160];

	for (size_t i = 0; i < profile->comment_count; i++) {
		const char *text = comment_at(profile, i), *end = strstr(text, ": ");

		if (!end || strncmp(text, MERGED_PREFIX, strlen(MERGED_PREFIX)) != 0)
			continue;
		snprintf(key, sizeof(key), "%.*s", (int)(end - text), text);
		list_values(profile, key + strlen(MERGED_PREFIX), writer_rewind(&values));
		if (values.size)
			profile_comment(profile, key, writer_string(&values));
	}
	writer_close(&values);
}

int process_labels_merge(struct profile **into, bool is_first, const struct profile *from,
			 struct label_needs needs, struct error *error)
{
	struct difference difference;

	if (is_first)
		return profile_merge(*into, from, error);
	find_difference(&difference, *into, from, needs);
	if (!give_up_difference(into, &difference))
		return profile_explain(-ENOMEM, error);
	note_moved(*into, &difference);
	find_difference(&difference, from, *into, needs);
	note_moved(*into, &difference);
	return profile_merge_part(*into, from, &difference.part, error);
}
