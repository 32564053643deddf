/* array.h - arrays that grow. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define ARRAY_COUNT(array) (sizeof(array) / sizeof((array)[0]))

/* Context: thread. Makes `items` hold `needed` elements; on false nothing changed. */
#define array_reserve(items, capacity, needed)                                                     \
	((needed) <= (capacity) || array_grow(&(items), &(capacity), (needed), sizeof(*(items))))

bool array_grow(void *items_address, size_t *capacity, size_t needed, size_t item_size);

/* As calloc, for a hash table. Its pages are written at once: one that is read first costs two
 * faults, and the second interrupts the host's other CPUs. */
void *array_of_zeroes(size_t count, size_t item_size);

/* As free, but a large block's pages leave memory too. A table that keeps growing never fits the
 * blocks that it has left behind. */
void array_give_back(void *items, size_t bytes);
