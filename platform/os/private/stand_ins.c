/* stand_ins.c - what the library and its plug-in link in place of the C library's functions that
 * use the host's allocator, or that believe it has only one thread. None is exported. */
#include "platform/os/futex.h"
#include "platform/os/heap.h"
#include "platform/os/libc.h"

#include <errno.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A prototype gives each its name, since the headers would export it. */
#define PRIVATE(type, name, parameters)                                                            \
	__attribute__((visibility("hidden"))) type private_##name parameters __asm__(#name);       \
	type private_##name parameters

/* NOLINTBEGIN(readability-identifier-naming) */
PRIVATE(void *, malloc, (size_t size))
{
	return heap_allocate(size);
}

PRIVATE(void *, aligned_alloc, (size_t alignment, size_t size))
{
	return heap_allocate_aligned(alignment, size);
}

PRIVATE(void *, realloc, (void *memory, size_t size))
{
	return heap_resize(memory, size);
}

PRIVATE(void, free, (void *memory))
{
	heap_free(memory);
}

/* One that overflows is too large to allocate. */
static size_t product(size_t count, size_t size)
{
	return __builtin_mul_overflow(count, size, &size) ? SIZE_MAX : size;
}

PRIVATE(void *, calloc, (size_t count, size_t size))
{
	return heap_allocate_zeroed(product(count, size));
}

#if !defined(__GLIBC__) || __GLIBC_MINOR__ >= 26 /* see backports.h */
PRIVATE(void *, reallocarray, (void *memory, size_t count, size_t size))
{
	return heap_resize(memory, product(count, size));
}
#endif

PRIVATE(char *, strndup, (const char *text, size_t size))
{
	size_t length = strnlen(text, size);
	char *copy = heap_allocate(length + 1);

	if (copy)
		*(char *)mempcpy(copy, text, length) = '\0';
	return copy;
}

PRIVATE(char *, strdup, (const char *text))
{
	return private_strndup(text, strlen(text));
}

PRIVATE(int, asprintf, (char **text, const char *format, ...))
{
	va_list arguments, again;

	va_start(arguments, format);
	va_copy(again, arguments);

	int length = vsnprintf(NULL, 0, format, arguments);

	*text = length < 0 ? NULL : heap_allocate((size_t)length + 1);
	length = *text ? vsnprintf(*text, (size_t)length + 1, format, again) : -1;
	va_end(again);
	va_end(arguments);
	return length;
}

PRIVATE(char *, strerror, (int code))
{
	return (char *)libc_error_text(code);
}

PRIVATE(int, pthread_mutex_lock, (pthread_mutex_t * mutex))
{
	futex_lock((atomic_uint *)mutex);
	return 0;
}

PRIVATE(int, pthread_mutex_trylock, (pthread_mutex_t * mutex))
{
	return futex_try_lock((atomic_uint *)mutex) ? 0 : EBUSY;
}

PRIVATE(int, pthread_mutex_unlock, (pthread_mutex_t * mutex))
{
	futex_unlock((atomic_uint *)mutex);
	return 0;
}

typedef int compare_fn(const void *left, const void *right, void *context);

struct sorting {
	size_t size;
	compare_fn *compare;
	void *context;
	char *room; /* for half of the items; NULL when out of memory */
};

static void move_item(char *to, const char *from, size_t size)
{
	if (size % sizeof(uint32_t)) {
		memcpy(to, from, size);
		return;
	}
	for (size_t at = 0; at < size; at += sizeof(uint32_t))
		memcpy(to + at, from + at, sizeof(uint32_t));
}

static void sort_in_place(const struct sorting *by, char *items, size_t count)
{
	for (size_t gap = count / 2; gap; gap = gap == 2 ? 1 : gap * 5 / 11) {
		for (size_t i = gap; i < count; i++) {
			char *left = items + (i - gap) * by->size, *right = items + i * by->size;

			for (size_t j = i; j >= gap && by->compare(left, right, by->context) > 0;
			     j -= gap, right = left, left -= gap * by->size)
				for (size_t at = 0; at < by->size; at++) {
					char byte = left[at];

					left[at] = right[at];
					right[at] = byte;
				}
		}
	}
}

/* NOLINTNEXTLINE(misc-no-recursion): each level halves the count. */
static void merge_sort(const struct sorting *by, char *items, size_t count)
{
	char *right = items + count / 2 * by->size, *end = items + count * by->size;
	char *left = by->room, *left_end = left + (right - items);

	if (count < 2)
		return;
	merge_sort(by, items, count / 2);
	merge_sort(by, right, count - count / 2);
	memcpy(left, items, (size_t)(right - items));
	for (; left < left_end && right < end; items += by->size) {
		char **first = by->compare(left, right, by->context) <= 0 ? &left : &right;

		move_item(items, *first, by->size);
		*first += by->size;
	}
	memcpy(items, left, (size_t)(left_end - left));
}

PRIVATE(void, qsort_r, (void *items, size_t count, size_t size, compare_fn *compare, void *context))
{
	struct sorting by = { size, compare, context, heap_allocate(count / 2 * size) };

	(by.room ? merge_sort : sort_in_place)(&by, items, count);
	heap_free(by.room);
}

/* The third argument travels in a register, and is ignored. */
PRIVATE(void, qsort, (void *items, size_t count, size_t size, compare_fn *compare))
{
	private_qsort_r(items, count, size, compare, NULL);
}
/* NOLINTEND(readability-identifier-naming) */
