#include "control/options/pattern.h"

#include "formats/output.h"
#include "platform/base/calendar.h"
#include "platform/os/file.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

int pattern_check_signs(const char *pattern, struct error *error)
{
	for (const char *at = pattern; (at = strchr(at, '%')); at += 2)
		if (!at[1] || !strchr("pte%", at[1]))
			return error_set(error, EINVAL,
					 "unknown '%.2s' in '%.200s': use %%p, %%t, %%e or %%%%",
					 at, pattern);
	return 0;
}

int pattern_check(const char *pattern, struct error *error)
{
	enum output_format format;

	return pattern_check_signs(pattern, error) ?: output_format_of(pattern, &format, error);
}

bool pattern_has(const char *pattern, char letter)
{
	for (const char *at = pattern; (at = strchr(at, '%')) && at[1]; at += 2)
		if (at[1] == letter)
			return true;
	return false;
}

bool pattern_joins(const char *pattern, unsigned events)
{
	return !pattern_has(pattern, 'e') && output_holds_together(pattern, events);
}

static const char *ending_of(const char *pattern)
{
	size_t length = strlen(pattern), compound = strlen(".pb.gz");

	if (length >= compound && strcasecmp(pattern + length - compound, ".pb.gz") == 0)
		return pattern + length - compound;
	return strrchr(basename(pattern), '.') ?: pattern + length;
}

static void print_field(char letter, const struct pattern_values *values, struct writer *out)
{
	if (letter == 'p')
		writer_printf(out, "%d", values->pid);
	else if (letter == 'e')
		writer_text(out, event_name(values->event));
	else if (letter != 't')
		writer_byte(out, letter);
	else
		writer_printf(out, "%sZ", calendar_compact(values->time).text);
}

int pattern_expand(const char *pattern, const struct pattern_values *values, char path[PATH_MAX],
		   struct error *error)
{
	const char *ending = ending_of(pattern);
	struct writer expanded = { 0 }, *out = &expanded;

	for (const char *at = pattern;; at++) {
		if (at == ending && values->needs_pid && !pattern_has(pattern, 'p'))
			writer_printf(out, "-%d", values->pid);
		if (at == ending && values->needs_event && !pattern_has(pattern, 'e'))
			writer_printf(out, "-%s", event_name(values->event));
		if (!*at)
			break;
		if (*at == '%' && at[1])
			print_field(*++at, values, out);
		else
			writer_byte(out, *at);
	}

	bool fits = snprintf(path, PATH_MAX, "%s", writer_string(out)) < PATH_MAX;

	if (writer_close(out) != 0 || !fits)
		return error_set(error, ENAMETOOLONG, "the path '%.200s...' is too long", pattern);
	return 0;
}

int pattern_check_writable(const char *pattern, pid_t pid, unsigned events, struct error *error)
{
	struct pattern_values values = { .pid = pid,
					 .time = time(NULL),
					 .needs_event = __builtin_popcount(events) > 1 &&
							!pattern_joins(pattern, events) };
	char path[PATH_MAX];
	int err = 0;

	for (; !err && values.event < EVENT_COUNT; values.event++) {
		if (!(events & EVENT_BIT(values.event)))
			continue;
		err = pattern_expand(pattern, &values, path, error);
		if (!err)
			err = file_check_writable(path, error);
	}
	return err;
}
