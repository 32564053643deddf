/* outage.h - says once that something keeps failing, however long or often it does. */
#pragma once

#include "platform/os/clock.h"
#include "platform/os/log.h"

/* A zeroed one has never failed. */
struct outage {
	uint64_t quiet_until;
};

/* Context: thread, one at a time. Logs `text` unless the last failure was under ten minutes ago. */
static inline void outage_report(struct outage *outage, const char *text, const char *consequence)
{
	uint64_t now = clock_ns(CLOCK_MONOTONIC);

	if (now >= outage->quiet_until)
		log_line("%s; %s", text, consequence);
	outage->quiet_until = now + 600 * SECOND;
}
