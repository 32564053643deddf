/* describe.h - puts a profile's figures into words. Context: thread. */
#pragma once

#include "pprof/model.h"

#include <stdio.h>

struct quantity {
	char text[40];
};

/* To four digits, in a unit that suits the size: "12.34s", "1.500MiB". Counts stay whole. */
struct quantity describe_quantity(double value, const char *unit);
/* pprof's name for a unit of time or size, from its name or symbol in any letter case; or NULL. */
const char *describe_known_unit(const char *text, size_t size, bool *is_time);
/* Of such a unit, in nanoseconds or bytes. */
double describe_unit_size(const char *unit);
/* As "2025-01-31 23:59:00 UTC". */
struct quantity describe_time(int64_t time_ns);
/* As "2025-01-31T23:59:00.250Z", which --from takes. */
struct quantity describe_moment(int64_t time_ns);

static inline const char *describe_unit(const struct profile *profile)
{
	return profile_text(profile, profile->types[profile->main_type].unit);
}

/* The sampling period in a type's unit; 0 if the profile does not tell. */
int64_t describe_period(const struct profile *profile, size_t type);
/* What one sample adds to a type on average, for judging noise; 0 if the profile does not tell. */
double describe_sample_weight(const struct profile *profile, size_t type);

/* The same for one stack that was taken, by the profile's times; 0 if they do not tell. One stack
 * counts for several samples if the interval is under the kernel's tick, and allocations and waits
 * differ in size, so this is the mean in which each counts by its weight. */
double describe_stack_weight(const struct profile *profile, size_t type);

/* Prints what was profiled, when, how much, and any deadlock, each line after `prefix`. */
void describe_profile(const struct profile *profile, const char *prefix, FILE *out);
/* The same as members of a JSON object, with values in the profile's own unit. */
void describe_as_json(const struct profile *profile, FILE *out);
