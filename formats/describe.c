#include "formats/describe.h"

#include "formats/blame.h"
#include "platform/base/array.h"
#include "platform/base/text.h"
#include "platform/os/clock.h"
#include "pprof/causes.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

static const struct scale {
	const char *unit; /* as pprof files name it */
	const char *symbol;
	double size;
	bool is_time;
} scales[] = {
	{ "nanoseconds", "ns", 1, true },
	{ "microseconds", "us", 1e3, true },
	{ "milliseconds", "ms", 1e6, true },
	{ "seconds", "s", 1e9, true },
	{ "bytes", "B", 1, false },
	{ "kilobytes", "KiB", 0x1p10, false },
	{ "megabytes", "MiB", 0x1p20, false },
	{ "gigabytes", "GiB", 0x1p30, false },
	{ "terabytes", "TiB", 0x1p40, false },
};

static const struct scale *scale_of(const char *unit)
{
	for (const struct scale *scale = scales; scale < scales + ARRAY_COUNT(scales); scale++)
		if (strcmp(scale->unit, unit) == 0)
			return scale;
	return NULL;
}

double describe_unit_size(const char *unit)
{
	const struct scale *scale = scale_of(unit);

	return scale ? scale->size : 1;
}

struct quantity describe_quantity(double value, const char *unit)
{
	const struct scale *scale = scale_of(unit), *end = scales + ARRAY_COUNT(scales);
	struct quantity quantity;

	if (!scale || value == 0) {
		snprintf(quantity.text, sizeof(quantity.text), "%.0f", value);
		return quantity;
	}
	value *= scale->size;
	while (scale->size > 1)
		scale--;
	while (scale + 1 < end && scale[1].is_time == scale->is_time &&
	       scale[1].size <= fabs(value))
		scale++;
	value /= scale->size;
	snprintf(quantity.text, sizeof(quantity.text), fabs(value) < 1000 ? "%.4g%s" : "%.0f%s",
		 value, scale->symbol);
	return quantity;
}

const char *describe_known_unit(const char *text, size_t size, bool *is_time)
{
	for (const struct scale *scale = scales; scale < scales + ARRAY_COUNT(scales); scale++) {
		/* The name may lack its plural's s. */
		if ((size + 1 >= strlen(scale->unit) &&
		     strncasecmp(text, scale->unit, size) == 0) ||
		    (size == strlen(scale->symbol) &&
		     strncasecmp(text, scale->symbol, size) == 0)) {
			*is_time = scale->is_time;
			return scale->unit;
		}
	}
	return NULL;
}

struct quantity describe_time(int64_t time_ns)
{
	time_t seconds = (time_t)(time_ns / (int64_t)SECOND);
	struct quantity quantity;
	struct tm parts;

	strftime(quantity.text, sizeof(quantity.text), "%F %T UTC", gmtime_r(&seconds, &parts));
	return quantity;
}

struct quantity describe_moment(int64_t time_ns)
{
	time_t seconds = (time_t)(time_ns / (int64_t)SECOND);
	struct quantity quantity;
	struct tm parts;
	size_t size =
		strftime(quantity.text, sizeof(quantity.text), "%FT%T", gmtime_r(&seconds, &parts));

	snprintf(quantity.text + size, sizeof(quantity.text) - size, ".%03dZ",
		 (int)(time_ns % (int64_t)SECOND / (int64_t)MILLISECOND));
	return quantity;
}

static bool counts_samples(const struct profile *profile)
{
	return strcmp(profile_text(profile, profile->types[0].name), "samples") == 0;
}

int64_t describe_period(const struct profile *profile, size_t type)
{
	return profile->types[type].unit == profile->period_type.unit && profile->info.period > 1
		       ? profile->info.period
		       : 0;
}

double describe_sample_weight(const struct profile *profile, size_t type)
{
	bool counts_waits =
		strcmp(profile_text(profile, profile->types[0].name), "contentions") == 0;

	if ((counts_samples(profile) || counts_waits) && profile->magnitudes[0])
		return (double)profile->magnitudes[type] / (double)profile->magnitudes[0];
	return (double)describe_period(profile, type);
}

double describe_stack_weight(const struct profile *profile, size_t type)
{
	/* A sleeper's samples come in batches, but not by chance. */
	if (profile_is_of_event(profile, EVENT_WALL))
		return 0;

	struct moments moments = profile->moments[type].sum > 0 ? profile->moments[type]
								: times_moments(profile, type);

	return moments.sum > 0 ? moments.squares / moments.sum : 0;
}

static void print_share(const char *what, int64_t part, int64_t whole, FILE *out)
{
	if (part && whole)
		fprintf(out, ", %.2f%% %s", 100.0 * (double)part / (double)whole, what);
}

/* Wall time by its causes. False for any other profile. */
static bool sum_causes(const struct profile *profile, int64_t sums[CAUSE_COUNT])
{
	if (!profile_is_of_event(profile, EVENT_WALL) ||
	    !intern_find(&profile->strings, "state", sizeof("state")))
		return false;
	for (uint32_t sample = 1; sample <= profile->samples.count; sample++)
		sums[cause_of(profile, sample)] +=
			profile_values_of(profile, sample)[profile->main_type];
	sums[CAUSE_RUNNABLE] += sums[CAUSE_THROTTLED];
	return true;
}

static void print_causes(const struct profile *profile, int64_t whole, const char *prefix,
			 FILE *out)
{
	int64_t sums[CAUSE_COUNT] = { 0 };
	struct intern deadlocks = { 0 };

	if (!whole || !sum_causes(profile, sums))
		return;
	for (enum cause cause = 0; cause < CAUSE_THROTTLED; cause++) {
		fprintf(out, "%s%.2f%% %s", cause ? ", " : prefix,
			100.0 * (double)sums[cause] / (double)whole, cause_table[cause].name);
		if (cause == CAUSE_RUNNABLE && sums[CAUSE_THROTTLED])
			fprintf(out, " (%.2f%% throttled by the cgroup)",
				100.0 * (double)sums[CAUSE_THROTTLED] / (double)whole);
	}
	fputc('\n', out);
	blame_find_deadlocks(profile, &deadlocks);
	for (uint32_t id = 1; id <= deadlocks.count; id++) {
		fprintf(out, "%sDeadlock: ", prefix);
		text_print(out, intern_key(&deadlocks, id));
		fputc('\n', out);
	}
	intern_clear(&deadlocks);
}

static void print_causes_as_json(const struct profile *profile, FILE *out)
{
	int64_t sums[CAUSE_COUNT] = { 0 };
	struct intern deadlocks = { 0 };

	if (!sum_causes(profile, sums))
		return;
	for (enum cause cause = 0; cause < CAUSE_COUNT; cause++)
		fprintf(out, "%s\"%s\": %" PRId64, cause ? ", " : ", \"causes\": {",
			cause_table[cause].name, sums[cause]);
	fputc('}', out);
	blame_find_deadlocks(profile, &deadlocks);
	for (uint32_t id = 1; id <= deadlocks.count; id++) {
		fputs(id > 1 ? ", " : ", \"deadlocks\": [", out);
		text_print_json(out, intern_key(&deadlocks, id));
	}
	fputs(deadlocks.count ? "]" : "", out);
	intern_clear(&deadlocks);
}

void describe_profile(const struct profile *profile, const char *prefix, FILE *out)
{
	const char *subject =
		profile_comment_of(profile, "command") ?: profile_comment_of(profile, "service");
	struct profile_totals totals = profile_totals(profile);

	if (subject) {
		fputs(prefix, out);
		text_print(out, subject);
		fputc('\n', out);
	}
	fputs(prefix, out);
	text_print(out, profile_text(profile, profile->types[profile->main_type].name));
	fprintf(out, ": %s", describe_quantity((double)totals.all, describe_unit(profile)).text);
	if (counts_samples(profile) && profile->main_type != 0)
		fprintf(out, " in %" PRId64 " samples", totals.samples);
	if (profile->info.duration_ns)
		fprintf(out, " over %s",
			describe_quantity((double)profile->info.duration_ns, "nanoseconds").text);
	if (profile->info.time_ns)
		fprintf(out, " from %s", describe_time(profile->info.time_ns).text);
	print_share("broken", totals.broken, totals.all, out);
	print_share("lost", totals.lost, totals.all, out);
	print_share("unsampled", totals.unsampled, totals.all, out);
	fputc('\n', out);
	print_causes(profile, totals.all, prefix, out);
}

void describe_as_json(const struct profile *profile, FILE *out)
{
	struct profile_totals totals = profile_totals(profile);

	fputs("\"type\": ", out);
	text_print_json(out, profile_text(profile, profile->types[profile->main_type].name));
	fputs(", \"unit\": ", out);
	text_print_json(out, describe_unit(profile));
	if (counts_samples(profile))
		fprintf(out, ", \"samples\": %" PRId64, totals.samples);
	fprintf(out,
		", \"total\": %" PRId64 ", \"broken\": %" PRId64 ", \"lost\": %" PRId64
		", \"unsampled\": %" PRId64 ", \"time_ns\": %" PRId64 ", \"duration_ns\": %" PRId64,
		totals.all, totals.broken, totals.lost, totals.unsampled, profile->info.time_ns,
		profile->info.duration_ns);
	print_causes_as_json(profile, out);
}
