#include "platform/base/map.h"
#include "tests/unit/unit.h"

#include <stdlib.h>

static bool is_odd(uint64_t key, void *value, void *context)
{
	(void)value;
	(void)context;
	return key % 2;
}

START_TEST(map_agrees_with_an_array_under_random_changes)
{
	enum {
		KEYS = 500
	};
	void *expected[KEYS + 1] = { 0 };
	struct map map = { 0 };
	unsigned seed = 1;

	for (uintptr_t step = 1; step < 20000; step++) {
		uint64_t key = 1 + rand_r(&seed) % KEYS;

		if (rand_r(&seed) % 2) {
			ck_assert(map_put(&map, key, (void *)step));
			expected[key] = (void *)step;
		} else {
			ck_assert_ptr_eq(map_remove(&map, key), expected[key]);
			expected[key] = NULL;
		}
	}
	map_remove_if(&map, is_odd, NULL);
	for (uint64_t key = 1; key <= KEYS; key++)
		ck_assert_ptr_eq(map_get(&map, key), key % 2 ? NULL : expected[key]);
	map_clear(&map);
}
END_TEST

void unit_add_tests(TCase *tests)
{
	tcase_add_test(tests, map_agrees_with_an_array_under_random_changes);
}
