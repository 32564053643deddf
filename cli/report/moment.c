#include "cli/report/moment.h"

#include "control/options/units.h"
#include "platform/base/array.h"
#include "platform/base/text.h"
#include "platform/os/clock.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum {
	FIRST_YEAR = 1970 - 1900,
	LAST_YEAR = 2200 - 1900, /* nanoseconds overflow soon after */
	FEWEST_EPOCH_DIGITS = 9,
	MOST_EPOCH_DIGITS = 19,
};

/* Longer forms first. A space matches any amount of white space, or none. */
static const char *const formats[] = {
	"%Y-%m-%dT%T", "%Y-%m-%dT%R",	"%Y-%m-%d %T", "%Y-%m-%d %R",
	"%Y-%m-%d",    "%Y%m%dT%H%M%S", "%T",	       "%R",
};

static bool parse_ago(char *text, int64_t *ns)
{
	uint64_t now = clock_ns(CLOCK_REALTIME), duration = 0;

	if (text_has_ending(text, "AGO"))
		text[strlen(text) - strlen("AGO")] = '\0';
	if (strcmp(text, "NOW") != 0 && !units_parse_time(text + (text[0] == '-'), 0, &duration))
		return false;
	*ns = duration < now ? (int64_t)(now - duration) : 1;
	return true;
}

/* Advances past a fraction of a second. */
static int64_t take_fraction(const char **text)
{
	int64_t ns = 0, scale = SECOND;

	if (**text == '.' || **text == ',')
		while (isdigit((unsigned char)*++*text))
			ns += (**text - '0') * (scale /= 10);
	return ns;
}

/* The size tells the unit: each is at least 1973 in its own, and before 1974 in the next. */
static bool parse_epoch(const char *text, int64_t *ns)
{
	const char *digits = text + (text[0] == '@');
	size_t count = strspn(digits, "0123456789");
	const char *rest = digits + count;
	int64_t fraction_ns = take_fraction(&rest), unit = SECOND;

	if (*rest || count < FEWEST_EPOCH_DIGITS || count > MOST_EPOCH_DIGITS)
		return false;
	for (size_t most = FEWEST_EPOCH_DIGITS + 2; count > most; most += 3)
		unit /= 1000;
	return !__builtin_mul_overflow(strtoull(digits, NULL, 10), unit, ns) &&
	       !__builtin_add_overflow(*ns, fraction_ns / ((int64_t)SECOND / unit), ns);
}

static bool parse_zone(const char *text, bool *local, long *offset)
{
	struct tm zone = { 0 };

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
	int64_t fraction_ns = rest ? take_fraction(&rest) : 0;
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
	*ns = (local ? mktime(&parts) : timegm(&parts) - offset) * (int64_t)SECOND + fraction_ns;
	return parts.tm_mday == day; /* it moves for the 30th of February */
}

static bool parse_offset(const char *text, int64_t *ns)
{
	uint64_t duration;

	if (!units_parse_time(text + strspn(text, " "), SECOND, &duration))
		return false;
	*ns = duration < INT64_MAX ? (int64_t)duration : INT64_MAX;
	return true;
}

bool moment_parse(const char *text, struct moment *moment)
{
	int64_t *ns = &moment->ns;
	char upper[64];
	size_t size = 0;

	for (text += strspn(text, " "); *text && size + 1 < sizeof(upper); text++)
		upper[size++] = (char)toupper((unsigned char)*text);
	while (size && upper[size - 1] == ' ')
		size--;
	upper[size] = '\0';
	*moment = (struct moment){ .is_given = true, .is_offset = upper[0] == '+' };
	if (moment->is_offset)
		return !*text && parse_offset(upper + 1, ns);
	for (size_t i = 0; !*text && i < ARRAY_COUNT(formats); i++)
		if (parse_as(upper, formats[i], ns))
			return true;
	return !*text && (parse_epoch(upper, ns) || parse_ago(upper, ns));
}
