/* pause_list.h - `sigwalk pauses`: a JVM's collections and safepoints, and a cgroup's throttling.
 */
#pragma once

#include "cli/report/arguments.h"

#include <stdio.h>

int pause_list_print(struct report_arguments *arguments, FILE *out, struct error *error);
