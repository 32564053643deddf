/* watch.h - `top -p`: the table of a running process, again and again. */
#pragma once

#include "cli/report/arguments.h"

/* Until Ctrl-C, the end of the duration, or that of the process. */
int watch_process(struct report_arguments *arguments, struct error *error);
