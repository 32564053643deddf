/* input.h - reads a profile in whichever format its bytes have. Context: thread. */
#pragma once

#include "pprof/profile.h"

/* pprof or folded stacks, gzipped or not. The error names the file. */
int input_load(const char *path, struct profile **profile, struct error *error);

/* Whether the name has one of the endings that profiles have. */
bool input_has_ending(const char *path);
