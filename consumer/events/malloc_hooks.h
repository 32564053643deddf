/* malloc_hooks.h - samples the host's calls of its allocator, by size. Context: the consumer. */
#pragma once

#include <stdint.h>

/* The mean of the bytes between samples. Zero takes the hooks away. */
int malloc_hooks_set_interval(uint64_t interval);

/* Context: before main. Puts the hooks in place for good. */
void malloc_hooks_keep(void);
