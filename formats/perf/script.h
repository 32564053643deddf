/* script.h - what `perf script` prints: a line for each sample, and one for each of its
 * frames. Context: thread. */
#pragma once

#include "formats/text_lines.h"
#include "pprof/reading.h"

bool perf_script_detect(const char *first_line);
/* Tells a sample of a thread whose name begins with "# " from a comment. */
bool perf_script_is_timed_sample(const char *text);
/* One event, from the current line on. */
int perf_script_read(struct text_lines *lines, struct reading *reading, struct profile **profile);
