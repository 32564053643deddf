/* moment.h - points in time as people type them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct moment {
	bool is_given, is_offset;
	int64_t ns; /* since the epoch, or for an offset since the profile's start */
};

/* "now"; a duration ago ("15m"); an offset ("+1.5s"); a time today ("14:05"); an ISO 8601 date,
 * with or without a time; or seconds, milliseconds or finer since the epoch.
 * Times are local unless they end in Z, UTC or a zone's offset. */
bool moment_parse(const char *text, struct moment *moment);
