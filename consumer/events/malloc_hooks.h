/* malloc_hooks.h - samples the host's calls of its allocator, by size. Context: the consumer. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The mean of the bytes between samples. Zero takes the hooks away. */
int malloc_hooks_set_interval(uint64_t interval);

/* Context: as for sources_prepare. Puts the hooks in place for good. */
void malloc_hooks_keep(bool is_in_main);

/* Has the hooks put into link namespaces that are new. False while any lacks them. */
bool malloc_hooks_follow_namespaces(void);
