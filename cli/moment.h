/* moment.h - points in time as people type them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* "now"; a span ago ("15m"); a time today ("14:05"); or an ISO 8601 date, with or without a time.
 * Times are local unless they end in Z, UTC or an offset. Gives nanoseconds since the epoch. */
bool moment_parse(const char *text, int64_t *ns);
