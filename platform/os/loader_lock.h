/* loader_lock.h - runs a function as if it were a constructor. Context: a thread of ours that may
 * wait for as long as the host likes; one at a time. */
#pragma once

#include <stdbool.h>

/* False if it could not. */
bool loader_lock_run(void (*work)(void *argument), void *argument);
