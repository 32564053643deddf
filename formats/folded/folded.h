/* folded.h - stacks as lines of text: "root;caller;leaf weight". Context: thread. */
#pragma once

#include "formats/text_lines.h"
#include "platform/base/writer.h"
#include "pprof/reading.h"

#include <stdio.h>

/* Weights are of the main sample type; times that were sampled by a timer count its intervals.
 * Returns 0 or -ENOMEM, and leaves errors of the writer in it. */
int folded_write(const struct profile *profile, bool threads, struct writer *out);

/* Reads anyone's folded stacks as samples/count. The error does not name the source. */
int folded_read(FILE *in, struct profile **profile, struct error *error);
/* The same, from the current line on. */
int folded_read_lines(struct text_lines *lines, struct reading *reading, struct profile **profile);
/* Says what the weights count. False if the profile has other types than folded stacks give. */
bool folded_name_unit(struct profile *profile, const char *unit);
