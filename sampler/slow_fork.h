/* slow_fork.h - before Linux 4.19, fork starts again if a signal has come meanwhile. One that takes
 * longer than an interval would never end, so there our signals wait for it. */
#pragma once

/* Context: thread, once. Returns 0 or an errno. */
int slow_fork_protect(void);
