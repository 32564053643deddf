#include "options/pattern.h"

#include "os/file.h"
#include "report/output.h"

#include <errno.h>
#include <string.h>
#include <time.h>

int pattern_check(const char *pattern, struct error *error)
{
	enum output_format format;

	for (const char *at = pattern; (at = strchr(at, '%')); at += 2)
		if (!at[1] || !strchr("pte%", at[1]))
			return error_set(error, EINVAL,
					 "unknown '%.2s' in '%.200s': use %%p, %%t, %%e or %%%%",
					 at, pattern);
	return output_format_of(pattern, &format, error);
}

bool pattern_has(const char *pattern, char letter)
{
	for (const char *at = pattern; (at = strchr(at, '%')) && at[1]; at += 2)
		if (at[1] == letter)
			return true;
	return false;
}

static const char *ending_of(const char *pattern)
{
	size_t length = strlen(pattern), compound = strlen(".pb.gz");

	if (length >= compound && strcasecmp(pattern + length - compound, ".pb.gz") == 0)
		return pattern + length - compound;
	return strrchr(pattern, '.');
}

static void print_field(char letter, const struct pattern_values *values, FILE *out)
{
	char stamp[32];
	struct tm utc;

	if (letter == 'p')
		fprintf(out, "%d", values->pid);
	else if (letter == 'e')
		fputs(event_name(values->event), out);
	else if (letter != 't')
		fputc(letter, out);
	else if (strftime(stamp, sizeof(stamp), "%Y%m%dT%H%M%SZ", gmtime_r(&values->time, &utc)))
		fputs(stamp, out);
}

int pattern_expand(const char *pattern, const struct pattern_values *values, char path[PATH_MAX],
		   struct error *error)
{
	const char *ending = ending_of(pattern);
	FILE *out = fmemopen(path, PATH_MAX, "w");

	if (!out)
		return error_from_errno(error, "cannot name the profile");
	for (const char *at = pattern; *at; at++) {
		if (at == ending && values->needs_pid && !pattern_has(pattern, 'p'))
			fprintf(out, "-%d", values->pid);
		if (at == ending && values->needs_event && !pattern_has(pattern, 'e'))
			fprintf(out, "-%s", event_name(values->event));
		if (*at == '%' && at[1])
			print_field(*++at, values, out);
		else
			fputc(*at, out);
	}

	bool fits = ftell(out) < PATH_MAX;

	if (fclose(out) != 0 || !fits)
		return error_set(error, ENAMETOOLONG, "the path '%.200s...' is too long", pattern);
	return 0;
}

int pattern_check_writable(const char *pattern, pid_t pid, unsigned events, struct error *error)
{
	struct pattern_values values = { .pid = pid,
					 .time = time(NULL),
					 .needs_event = __builtin_popcount(events) > 1 };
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
