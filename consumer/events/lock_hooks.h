/* lock_hooks.h - times the host's waits for pthread mutexes and read-write locks.
 * Context: the consumer. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

int lock_hooks_switch(bool on, uint64_t threshold_ns);

/* Context: as for sources_prepare. Puts the hooks in place for good. */
void lock_hooks_keep(bool is_in_main);
