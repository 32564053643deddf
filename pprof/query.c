/* Answers questions about a whole profile. */
#include "pprof/model.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const char *profile_label_of(const struct profile *profile, uint32_t sample, const char *key)
{
	size_t count;
	const struct profile_label *labels = profile_labels_of(profile, sample, &count);

	for (size_t i = 0; i < count; i++)
		if (strcmp(profile_text(profile, labels[i].key), key) == 0)
			return profile_label_text(profile, &labels[i]);
	return NULL;
}

const char *profile_describe_types(const struct profile *profile, char text[PROFILE_TYPES_TEXT])
{
	size_t used = 0;

	text[0] = '\0';
	for (size_t i = 0; i < profile->type_count && used < PROFILE_TYPES_TEXT; i++)
		used += (size_t)snprintf(text + used, PROFILE_TYPES_TEXT - used, "%s%s/%s",
					 i ? ", " : "",
					 profile_text(profile, profile->types[i].name),
					 profile_text(profile, profile->types[i].unit));
	return text;
}

bool profile_same_types(const struct profile *a, const struct profile *b)
{
	if (a->type_count != b->type_count)
		return false;
	for (size_t i = 0; i < a->type_count; i++) {
		struct profile_type x = a->types[i], y = b->types[i];

		if (strcmp(profile_text(a, x.name), profile_text(b, y.name)) != 0 ||
		    strcmp(profile_text(a, x.unit), profile_text(b, y.unit)) != 0)
			return false;
	}
	return true;
}

size_t profile_type_named(const struct profile *profile, const char *name)
{
	size_t type = 0;

	while (type < profile->type_count &&
	       strcasecmp(profile_text(profile, profile->types[type].name), name) != 0)
		type++;
	return type;
}

bool profile_is_of_event(const struct profile *profile, enum event event)
{
	const char *named = profile_comment_of(profile, "event");

	if (named && event_named(named) != EVENT_COUNT)
		return event_named(named) == event;
	return !event_table[event].is_named_in_comment &&
	       profile_type_named(profile, event_table[event].types[EVENT_MAIN_TYPE].name) <
		       profile->type_count;
}

bool profile_type_is_level(const struct profile *profile, size_t type)
{
	static const char prefix[] = "inuse_";
	const char *name = profile_text(profile, profile->types[type].name);

	return strncmp(name, prefix, strlen(prefix)) == 0;
}

enum mark {
	MARK_BROKEN = 1,
	MARK_LOST = 2,
	MARK_UNSAMPLED = 4,
	MARK_KNOWN = 8,
};

/* By name, not by kind, so that it holds for folded files too. */
static unsigned mark_of(const struct profile *profile, uint32_t id)
{
	const struct profile_location *location = profile_location_at(profile, id);

	if (location->line_count != 1)
		return 0;

	uint32_t function = location->lines[0].function;
	const char *name = profile_text(profile, profile_function_at(profile, function)->name);

	if (strncmp(name, "[broken", strlen("[broken")) == 0)
		return MARK_BROKEN;
	if (strcmp(name, "[lost]") == 0)
		return MARK_LOST;
	return strcmp(name, "[unsampled]") == 0 ? MARK_UNSAMPLED : 0;
}

struct profile_totals profile_totals(const struct profile *profile)
{
	struct profile_totals totals = { 0 };
	/* Only a cache: without it the answer is the same. */
	uint8_t *known = calloc((size_t)profile->locations.count + 1, 1);

	for (uint32_t sample = 1; sample <= profile->samples.count; sample++) {
		struct stack_cursor stack = profile_stack_of(profile, sample);
		int64_t value = profile_values_of(profile, sample)[profile->main_type];
		unsigned marks = 0;

		for (uint32_t location; (location = stacks_next(&stack));) {
			if (known && !known[location])
				known[location] = MARK_KNOWN | mark_of(profile, location);
			marks |= known ? known[location] : mark_of(profile, location);
		}
		totals.samples += profile_values_of(profile, sample)[0];
		totals.all += value;
		totals.broken += marks & MARK_BROKEN ? value : 0;
		totals.lost += marks & MARK_LOST ? value : 0;
		totals.unsampled += marks & MARK_UNSAMPLED ? value : 0;
	}
	free(known);
	return totals;
}
