/* html.h - the flame graph page: one file that needs nothing else. Context: thread.
 *
 * All return 0 or -ENOMEM, and leave errors of the writer in it. */
#pragma once

#include "formats/comparison.h"
#include "formats/output.h"
#include "platform/base/writer.h"

enum {
	/* No page is larger. A live one is made inside the host, again and again. */
	HTML_MAX_BYTES = 15000000,
	HTML_MAX_LIVE_BYTES = 4000000,
};

int html_write(const struct profile *profile, const struct output_style *style, struct writer *out);
/* It opens with the event `first`, if the bundle has it. */
int html_write_events(const struct bundle *bundle, enum event first,
		      const struct output_style *style, struct writer *out);
int html_write_diff(const struct diff *diff, const struct output_style *style, struct writer *out);
