#include "control/options/units.h"

#include "platform/os/clock.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

struct unit {
	uint64_t scale;
	const char *names[6]; /* the first is printed */
};

/* Largest first, ending with a scale of zero. */
static const struct unit time_units[] = {
	{ 86400 * SECOND, { "d", "day", "days" } },
	{ 3600 * SECOND, { "h", "hr", "hour", "hours" } },
	{ 60 * SECOND, { "m", "min", "mins", "minute", "minutes" } },
	{ SECOND, { "s", "sec", "secs", "second", "seconds" } },
	{ MILLISECOND, { "ms", "msec" } },
	{ MICROSECOND, { "us", "usec", "\u00b5s", "\u03bcs" } },
	{ 1, { "ns" } },
	{ 0 },
};

static const struct unit size_units[] = {
	{ UINT64_C(1) << 40, { "TiB", "tb", "t", "ti" } },
	{ 1 << 30, { "GiB", "gb", "g", "gi" } },
	{ 1 << 20, { "MiB", "mb", "m", "mi" } },
	{ 1 << 10, { "KiB", "kb", "k", "ki" } },
	{ 1, { "B", "bytes" } },
	{ 0 },
};

/* Not strtod, which follows the host's locale and takes signs, hexadecimal and "nan". */
static bool take_number(const char **text, long double *number)
{
	long double divisor = 1;
	int digits = 0;

	for (*number = 0; isdigit((unsigned char)**text); ++*text, digits++)
		*number = *number * 10 + (**text - '0');
	if (**text == '.') {
		for (++*text; isdigit((unsigned char)**text); ++*text, digits++) {
			*number = *number * 10 + (**text - '0');
			divisor *= 10;
		}
	}
	*number /= divisor;
	*text += strspn(*text, " ");
	return digits > 0 && digits < 40;
}

/* Returns the unit's scale, or zero. */
static uint64_t take_unit(const char **text, const struct unit *units)
{
	const char *name = *text;
	size_t length = strcspn(name, " .0123456789");

	*text += length + strspn(name + length, " ");
	for (const struct unit *unit = units; unit->scale; unit++)
		for (const char *const *known = unit->names; *known; known++)
			if (strlen(*known) == length && strncasecmp(*known, name, length) == 0)
				return unit->scale;
	return 0;
}

static bool parse(const char *text, const struct unit *units, uint64_t bare_unit, uint64_t *value)
{
	long double number, total = 0;

	for (bool first = true; first || *text; first = false) {
		if (!take_number(&text, &number))
			return false;

		bool bare = first && !*text;
		uint64_t scale = bare ? bare_unit : take_unit(&text, units);

		if (!scale && !(bare && number == 0))
			return false;
		total += number * scale;
	}
	*value = total < UINT64_MAX ? (uint64_t)(total + 0.5L) : UINT64_MAX;
	return true;
}

bool units_parse_time(const char *text, uint64_t bare_unit, uint64_t *ns)
{
	return parse(text, time_units, bare_unit, ns);
}

bool units_parse_size(const char *text, uint64_t *bytes)
{
	return parse(text, size_units, 1, bytes);
}

static struct units_text format(uint64_t value, const struct unit *unit)
{
	struct units_text result = { "0" };

	while (value % unit->scale)
		unit++;
	if (value)
		snprintf(result.text, sizeof(result.text), "%" PRIu64 "%s", value / unit->scale,
			 unit->names[0]);
	return result;
}

struct units_text units_format_time(uint64_t ns)
{
	return format(ns, time_units);
}

struct units_text units_format_size(uint64_t bytes)
{
	return format(bytes, size_units);
}
