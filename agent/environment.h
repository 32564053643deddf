/* environment.h - what a host hands down to the programs that it starts. Context: before main. */
#pragma once

#include <stdbool.h>

#define JAVA_VARIABLE "JAVA_TOOL_OPTIONS"

/* False when out of memory. */
bool environment_set(const char *name, const char *value);

/* Whether a variable's value names this library. `text` may be NULL. */
bool environment_names_library(const char *text);

/* Whether a JVM above this one has the same flag from JAVA_TOOL_OPTIONS. If not, and the flag is
 * from there, tells the JVMs below. */
bool environment_shares_flag(const char *options);

/* Lets our lines go to stderr if this is the first process, with the stderr that it began with. */
void environment_claim_stderr(void);
/* Tells descendants that they are not. A process that `has_new_options` is the first for those. */
void environment_hand_down_stderr(bool has_new_options);
