#include "agent/store/name.h"

#include "platform/base/calendar.h"
#include "platform/os/clock.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define DIGITS "0123456789"
#define PLAIN DIGITS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_"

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

const char *name_ending(const char *name, const char *clean_service)
{
	const char *time = skip_digits(skip_event(skip_field(name, clean_service)), 0, '.');
	const char *ending = skip_digits(skip_digits(skip_digits(time, 8, 'T'), 6, '.'), 6, 'Z');

	if (ending && (strcmp(ending, NAME_PROFILE) == 0 || strcmp(ending, NAME_JOURNAL) == 0))
		return ending;
	return NULL;
}
