/* summary.h - the lines that end a recording. */
#pragma once

#include "agent/store/bundle_file.h"

/* Says how many samples a profile has, how many are broken or lost, and then `where`. */
void summary_print(const struct profile *profile, enum event event, const char *where);

/* Writes the files, with a line for each. `note` follows the path. */
int summary_save(const struct bundle *bundle, const struct bundle_target *target, const char *note,
		 struct error *error);
