#include "cli/moment.h"

#include "base/array.h"
#include "base/text.h"
#include "options/units.h"
#include "os/clock.h"

#include <ctype.h>
#include <string.h>

enum {
	FIRST_YEAR = 1970 - 1900,
	LAST_YEAR = 2200 - 1900, /* nanoseconds overflow soon after */
};

/* Longer forms first. A space matches any amount of white space, or none. */
static const char *const formats[] = {
	"%Y-%m-%dT%T", "%Y-%m-%dT%R",	"%Y-%m-%d %T", "%Y-%m-%d %R",
	"%Y-%m-%d",    "%Y%m%dT%H%M%S", "%T",	       "%R",
};

static bool parse_ago(char *text, int64_t *ns)
{
	uint64_t now = clock_ns(CLOCK_REALTIME), span = 0;

	if (text_has_ending(text, "AGO"))
		text[strlen(text) - strlen("AGO")] = '\0';
	if (strcmp(text, "NOW") != 0 && !units_parse_time(text + (text[0] == '-'), 0, &span))
		return false;
	*ns = span < now ? (int64_t)(now - span) : 1;
	return true;
}

/* Reads what follows a time: a fraction of a second, which is dropped, and a zone. */
static bool parse_zone(const char *text, bool *local, long *offset)
{
	struct tm zone = { 0 };

	if (*text == '.')
		text += 1 + strspn(text + 1, "0123456789");
	text += strspn(text, " ");
	*local = !*text;

	const char *end = *local || strcmp(text, "UTC") == 0 ? "" : strptime(text, "%z", &zone);

	*offset = zone.tm_gmtoff;
	return end && !*end;
}

static bool parse_as(const char *text, const char *format, int64_t *ns)
{
	struct tm parts = { 0 }, today;
	const char *rest = strptime(text, format, &parts);
	bool local;
	long offset;

	if (!rest || !parse_zone(rest, &local, &offset))
		return false;
	if (!parts.tm_mday) {
		time_t now = time(NULL) + offset;

		(local ? localtime_r : gmtime_r)(&now, &today);
		parts.tm_year = today.tm_year;
		parts.tm_mon = today.tm_mon;
		parts.tm_mday = today.tm_mday;
	}
	if (parts.tm_year < FIRST_YEAR || parts.tm_year > LAST_YEAR)
		return false;

	int day = parts.tm_mday;

	parts.tm_isdst = -1;
	*ns = (local ? mktime(&parts) : timegm(&parts) - offset) * (int64_t)SECOND;
	return parts.tm_mday == day; /* it moves for the 30th of February */
}

bool moment_parse(const char *text, int64_t *ns)
{
	char upper[64];
	size_t size = 0;

	for (text += strspn(text, " "); *text && size + 1 < sizeof(upper); text++)
		upper[size++] = (char)toupper((unsigned char)*text);
	while (size && upper[size - 1] == ' ')
		size--;
	upper[size] = '\0';
	for (size_t i = 0; !*text && i < ARRAY_COUNT(formats); i++)
		if (parse_as(upper, formats[i], ns))
			return true;
	return !*text && parse_ago(upper, ns);
}
