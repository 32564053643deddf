/* loader_lock.h - runs a function as if it were a constructor. */
#pragma once

#include <stdbool.h>

/* Context: our constructor, or a libc thread of ours that may wait for as long as the host likes.
 */

/* False if it could not. */
bool loader_lock_run(void (*work)(void *argument), void *argument);
/* For work that loads a library. A child that was forked meanwhile would get the loader half
 * changed, so forks wait, for a bounded time. */
void loader_lock_load(void (*work)(void *argument), void *argument);

/* Context: fork handlers. They take no lock. */
void loader_lock_before_fork(void);
void loader_lock_after_fork(void);
void loader_lock_after_fork_in_child(void);
