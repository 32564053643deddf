/* perf_data.h - the counters that HotSpot keeps for jstat. Context: thread. */
#pragma once

#include <stdint.h>

/* The address of a counter's 64 bits, among those that start `at`. Zero if there is none, as under
 * -XX:-UsePerfData. They may be in a file that anyone of that user can cut short, so guard each
 * read. */
uintptr_t perf_data_find(uintptr_t at, const char *name);
/* The same, for one that is a string. */
uintptr_t perf_data_find_text(uintptr_t at, const char *name);
