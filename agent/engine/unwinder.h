/* unwinder.h - loads libunwind without ever waiting long for the loader. Context: our own table. */
#pragma once

#include <stdint.h>

/* The host may hold the loader's lock while it waits for us, so another thread does the work, and
 * this waits `timeout_ns` at most. Sampling does not need it. Later calls do nothing. */
void unwinder_load(uint64_t timeout_ns);
