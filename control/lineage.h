/* lineage.h - what the first process of a tree adds to the options that it hands down.
 * Context: thread. */
#pragma once

#include "control/options/options.h"

/* Says that `out` is this process's, and where its descendants find the owner of the outputs. */
int lineage_begin(struct options *options, struct error *error);
