/* summary.h - puts a profile's figures into words. Context: thread. */
#pragma once

#include "pprof/model.h"

#include <stdio.h>

struct quantity {
	char text[40];
};

/* To four digits, in a unit that suits the size: "12.34s", "1.500MiB". Counts stay whole. */
struct quantity summary_quantity(double value, const char *unit);
/* As "2025-01-31 23:59:00 UTC". */
struct quantity summary_time(int64_t time_ns);

static inline const char *summary_unit(const struct profile *profile)
{
	return profile_text(profile, profile->types[profile->main_type].unit);
}

/* What one sample adds to a type on average, for judging noise; 0 if the profile does not tell. */
double summary_sample_weight(const struct profile *profile, size_t type);

/* Prints what was profiled, when, and how much, each line after `prefix`. */
void summary_print(const struct profile *profile, const char *prefix, FILE *out);
