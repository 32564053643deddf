#include "platform/base/array.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
	/* Smaller blocks are soon used again, and an allocator remaps larger ones. */
	LEAST_GIVEN_BACK = 64 << 10,
	MOST_COPIED = 4 << 20,
	SMALLEST_PAGE = 4096,
};

void *array_of_zeroes(size_t count, size_t item_size)
{
	volatile char *items = calloc(count, item_size);

	for (size_t at = 0; items && at < count * item_size; at += SMALLEST_PAGE)
		items[at] = 0;
	return (void *)items;
}

void array_give_back(void *items, size_t bytes)
{
	uintptr_t page = (uintptr_t)getpagesize();
	uintptr_t start = ((uintptr_t)items + page - 1) & -page,
		  end = ((uintptr_t)items + bytes) & -page;

	if (bytes >= LEAST_GIVEN_BACK && start < end)
		madvise((void *)start, end - start, MADV_DONTNEED);
	free(items);
}

static void *move(void *items, size_t bytes, size_t count, size_t item_size)
{
	if (bytes < LEAST_GIVEN_BACK || bytes > MOST_COPIED)
		return reallocarray(items, count, item_size);

	void *moved = reallocarray(NULL, count, item_size);

	if (moved) {
		memcpy(moved, items, bytes);
		array_give_back(items, bytes);
	}
	return moved;
}

bool array_grow(void *items_address, size_t *capacity, size_t needed, size_t item_size)
{
	size_t grown = *capacity + *capacity / 2 + 8;
	void *items;

	if (grown < needed)
		grown = needed;
	memcpy(&items, items_address, sizeof(items));
	items = move(items, *capacity * item_size, grown, item_size);
	if (!items)
		return false;
	memcpy(items_address, &items, sizeof(items));
	*capacity = grown;
	return true;
}
