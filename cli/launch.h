/* launch.h - runs a command under the profiler, as if the shell had run it. */
#pragma once

#include "cli/family.h"

/* Returns the command's exit status, or dies of the signal that killed it. */
int launch(char **command, struct options *options, struct family_style style);
