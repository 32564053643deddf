/* jmh_views.h - the two files that JMH asks for and no `out` gives. Context: our own table. */
#pragma once

#include "pprof/profile.h"

/* A page whose roots are the functions that were running. */
int jmh_views_save_reversed(const struct profile *profile, const char *path, struct error *error);
/* Text: the `rows` functions with the most of their own. */
int jmh_views_save_summary(const struct profile *profile, size_t rows, const char *path,
			   struct error *error);
