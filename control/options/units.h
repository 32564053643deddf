/* units.h - times and sizes as people type them: 10ms, 1.5 s, 1h30m, 512k, 2 GiB. Context: any. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* A number with no unit counts `bare_unit` nanoseconds; if that is zero, only 0 may be bare. Too
 * large a value becomes UINT64_MAX. */
bool units_parse_time(const char *text, uint64_t bare_unit, uint64_t *ns);
/* Multiples are of 1024. */
bool units_parse_size(const char *text, uint64_t *bytes);

struct units_text {
	char text[32];
};

/* Exact, in the largest unit that divides the value. */
struct units_text units_format_time(uint64_t ns);
struct units_text units_format_size(uint64_t bytes);
