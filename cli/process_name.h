/* process_name.h - finds a process by what it runs. */
#pragma once

#include "platform/base/error.h"

#include <sys/types.h>

/* `name` is a program's, a jar's, or a main class's with or without its package. Fails unless just
 * one of the processes that the user may profile has it: with -ESRCH if none has. */
int process_name_find(const char *name, pid_t *pid, struct error *error);
