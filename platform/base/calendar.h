/* calendar.h - dates in UTC. Context: any.
 *
 * gmtime_r and strftime load the time zone under a lock of the host's, which the child of a fork
 * could inherit, and would fix the zone before the host had chosen it. */
#pragma once

#include <stdint.h>

struct calendar_text {
	char text[48];
};

/* Seconds since 1970, as in 20250131T140500. */
struct calendar_text calendar_compact(int64_t seconds);
