/* heap.h - sigwalk's own heap in a host, whose allocator may have no lock, or be locked by a fork.
 *
 * A library would do, but each keeps its state in thread-local storage, which our threads lack.
 * Context: thread. The functions are as the C library's. */
#pragma once

#include <stddef.h>

/* The plug-in points its copy of this at the library's heap. */
extern struct heap *heap_current;

void *heap_allocate(size_t size);
void *heap_allocate_zeroed(size_t size);
/* `alignment` is a power of two. */
void *heap_allocate_aligned(size_t alignment, size_t size);
void *heap_resize(void *memory, size_t size);
void heap_free(void *memory);

/* In the child of a fork, where the lists may be half changed. Earlier blocks stay readable. */
void heap_abandon(void);
