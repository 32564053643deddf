/* html.h - the flame graph page: one file that needs nothing else. Context: thread.
 *
 * Both return 0 or -ENOMEM, and leave errors of the writer in it. `title` may be NULL. */
#pragma once

#include "base/writer.h"
#include "report/diff.h"

int html_write(const struct profile *profile, const char *title, bool threads, struct writer *out);
int html_write_diff(const struct diff *diff, bool threads, struct writer *out);
