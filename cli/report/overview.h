/* overview.h - each process's total over time, for `sigwalk view`. It takes a window's total from
 * its first bytes, and decodes one window of each run for its labels. Context: thread. */
#pragma once

#include "cli/report/listing.h"

/* What decoding has told, from one call to the next. Starts zeroed. */
struct overview {
	struct intern paths, lanes;
	struct file_summary *summaries; /* by path - 1 */
	size_t capacity;
};

/* Writes the JSON that page/web/overview.js describes. It decodes for about a second, and counts
 * the files that are left as pending. `event` is EVENT_COUNT for whatever the files hold. False
 * when out of memory. */
bool overview_write(struct overview *overview, const struct listing *listing, enum event event,
		    struct writer *out);
void overview_clear(struct overview *overview);
