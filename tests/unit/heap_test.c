#include "platform/os/heap.h"
#include "platform/os/proc.h"
#include "tests/unit/unit.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum {
	BLOCKS = 2000,
	STEPS = 200000,
};

static struct held {
	unsigned char *bytes;
	size_t size;
} held[BLOCKS];

static long mapped_kib(void)
{
	char text[8192];

	ck_assert(proc_read_text("/proc/self/status", text, sizeof(text)));
	return strtol(proc_field(text, "\nVmSize:"), NULL, 10);
}

static bool is_filled_with(const unsigned char *bytes, size_t size, unsigned char byte)
{
	return !size || (bytes[0] == byte && memcmp(bytes, bytes + 1, size - 1) == 0);
}

/* False if a block was misplaced, or lost its contents. */
static bool change_one(unsigned *seed)
{
	size_t index = (size_t)rand_r(seed) % BLOCKS, alignment = 16;
	size_t size = (size_t)rand_r(seed) % (rand_r(seed) % 200 ? 2 << rand_r(seed) % 12 : 600000);
	struct held *block = &held[index];
	bool is_right = is_filled_with(block->bytes, block->size, (unsigned char)index);
	int way = rand_r(seed) % 3;

	if (way == 0) {
		block->bytes = heap_resize(block->bytes, size);
		is_right &= is_filled_with(block->bytes, size < block->size ? size : block->size,
					   (unsigned char)index);
	} else {
		heap_free(block->bytes);
		alignment <<= way == 1 ? rand_r(seed) % 10 : 0;
		block->bytes = way == 1 ? heap_allocate_aligned(alignment, size)
					: heap_allocate_zeroed(size);
		is_right &= way == 1 || is_filled_with(block->bytes, size, 0);
	}
	memset(block->bytes, (unsigned char)index, block->size = size);
	return is_right && (uintptr_t)block->bytes % alignment == 0;
}

START_TEST(blocks_keep_their_bytes_and_all_memory_comes_back)
{
	long before_kib = mapped_kib();
	unsigned seed = 1, wrong = 0;

	for (size_t step = 0; step < STEPS; step++)
		wrong += !change_one(&seed);
	ck_assert_uint_eq(wrong, 0);
	for (size_t i = 0; i < BLOCKS; i++)
		heap_free(held[i].bytes);
	/* One arena is kept. */
	ck_assert_int_le(mapped_kib() - before_kib, 1024);
}
END_TEST

START_TEST(an_abandoned_heap_leaves_its_blocks_as_they_are)
{
	char *kept = memset(heap_allocate(100), 'k', 100), *freed = heap_allocate(100);

	heap_abandon();
	heap_free(freed);
	ck_assert_ptr_ne(heap_allocate(100), freed);
	ck_assert(is_filled_with(heap_resize(kept, 200), 100, 'k'));
}
END_TEST

START_TEST(a_size_that_cannot_be_had_fails)
{
	void *small = heap_allocate(1);

	ck_assert_ptr_null(heap_allocate(SIZE_MAX));
	ck_assert_ptr_null(heap_allocate_zeroed(SIZE_MAX - 20));
	ck_assert_ptr_null(heap_resize(small, SIZE_MAX / 2));
}
END_TEST

void unit_add_tests(TCase *tests)
{
	tcase_add_test(tests, blocks_keep_their_bytes_and_all_memory_comes_back);
	tcase_add_test(tests, an_abandoned_heap_leaves_its_blocks_as_they_are);
	tcase_add_test(tests, a_size_that_cannot_be_had_fails);
}
