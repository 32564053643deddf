/* unwinder.h - loads libunwind without ever waiting long for the loader. Sampling does not need it.
 */
#pragma once

#include <stdint.h>

/* Context: a host thread. If it is the host's only one it does the loader's part itself, since no
 * libc thread may be at hand. */
void unwinder_open_if_alone(void);

/* Context: our own table. The host may hold the loader's lock while it waits for us, so a libc
 * thread does the work, and this waits `timeout_ns` at most. Once it is loaded this does nothing.
 */
void unwinder_load(uint64_t timeout_ns);
