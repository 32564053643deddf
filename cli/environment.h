/* environment.h - arranges for a command to load the library. */
#pragma once

#include "cli/program.h"
#include "control/options/options.h"

/* Context: the child, just before exec; what it allocates is never freed. Changes the environment,
 * and `*command` if that is java. */
int environment_prepare(const char *library, struct options *options, const struct program *program,
			char ***command, struct error *error);
