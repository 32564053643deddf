#include "agent/store/name.h"

#include "platform/base/calendar.h"
#include "platform/os/clock.h"

#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#define DIGITS "0123456789"
#define PLAIN DIGITS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_"

enum {
	RANDOM_DIGITS = 6,
	RANDOM_HEXADECIMAL_DIGITS = 7,
};

void name_clean_service(char *clean, size_t size, const char *service)
{
	snprintf(clean, size, "%s", service);
	for (char *at = clean; *at; at++)
		if (!strchr(at == clean ? PLAIN : PLAIN ".-", *at))
			*at = '_';
}

/* Microseconds keep apart containers that share a directory, a service and pid 1. */
void name_stem(char *stem, size_t size, const char *clean_service, enum event event,
	       int64_t time_ns)
{
	struct timespec time = clock_timespec(time_ns);

	snprintf(stem, size, "%s.%s.%d.%s.%06ldZ", clean_service, event_name(event), getpid(),
		 calendar_compact(time.tv_sec).text, time.tv_nsec / (long)MICROSECOND);
}

/* The skip_ functions give the text after what they match, or NULL, which they pass on. */

static const char *skip_field(const char *at, const char *field)
{
	size_t length = strlen(field);

	return at && strncmp(at, field, length) == 0 && at[length] == '.' ? at + length + 1 : NULL;
}

static const char *skip_event(const char *at)
{
	const char *after = NULL;

	for (enum event event = 0; event < EVENT_COUNT && !after; event++)
		after = skip_field(at, event_name(event));
	return after;
}

/* A `count` of zero matches any number. */
static const char *skip_digits(const char *at, size_t count, char terminator)
{
	size_t length = at ? strspn(at, DIGITS) : 0;

	if (length == 0 || (count && length != count) || at[length] != terminator)
		return NULL;
	return at + length + 1;
}

/* A short number may tell services apart, as in shard-2, so a version has a dot, or -SNAPSHOT. */
static bool starts_version(const char *at, const char *end)
{
	at += at < end && (*at == 'v' || *at == 'V');

	const char *after = at;

	while (after < end && strchr(DIGITS, *after))
		after++;
	return after > at && after + 1 < end &&
	       ((*after == '.' && strchr(DIGITS, after[1])) || strncmp(after, "-SNAPSHOT", 9) == 0);
}

/* A time, a random number, a commit or a UUID. */
static bool starts_random_part(const char *at, const char *end, bool is_word)
{
	size_t digits = MIN(strspn(at, DIGITS), (size_t)(end - at));
	size_t hexadecimal = MIN(strspn(at, DIGITS "abcdef"), (size_t)(end - at));

	return digits >= RANDOM_DIGITS ||
	       (is_word && hexadecimal >= RANDOM_HEXADECIMAL_DIGITS &&
		strcspn(at, DIGITS) < hexadecimal &&
		(at + hexadecimal == end || strchr("-_.", at[hexadecimal])));
}

size_t name_length_without_version(const char *name, size_t length)
{
	const char *end = name + length;

	for (const char *at = name + 1; at < end; at++) {
		bool is_separator = strchr("-_.", *at);

		if (is_separator ? (*at != '.' && starts_version(at + 1, end)) ||
					   starts_random_part(at + 1, end, true)
				 : !strchr(DIGITS, at[-1]) && starts_random_part(at, end, false))
			return (size_t)(at - name);
	}
	return length;
}

static const char *ending_after_service(const char *at)
{
	const char *time = skip_digits(skip_event(at), 0, '.');
	const char *ending = skip_digits(skip_digits(skip_digits(time, 8, 'T'), 6, '.'), 6, 'Z');

	if (ending && (strcmp(ending, NAME_PROFILE) == 0 || strcmp(ending, NAME_JOURNAL) == 0))
		return ending;
	return NULL;
}

const char *name_ending(const char *name, const char *clean_service, bool has_versions)
{
	size_t length = strlen(clean_service);

	if (strncmp(name, clean_service, length) != 0)
		return NULL;
	for (const char *dot = strchr(name + length, '.'); dot; dot = strchr(dot + 1, '.')) {
		const char *ending = ending_after_service(dot + 1);

		if (ending && (dot == name + length ||
			       (has_versions &&
				name_length_without_version(name, (size_t)(dot - name)) == length)))
			return ending;
	}
	return NULL;
}
