/* input.h - reads a profile in whichever format its bytes have. Context: thread. */
#pragma once

#include "pprof/reading.h"

/* Gzipped or not. The error names the file. */
int input_load(const char *path, struct reading *reading, struct profile **profile,
	       struct error *error);
/* The same for bytes that are not gzipped. */
int input_parse(const char *bytes, size_t size, struct reading *reading, struct profile **profile,
		struct error *error);

/* Whether the name has one of the endings that profiles have. */
bool input_has_ending(const char *path);
