#include "platform/os/clock.h"
#include "platform/os/quick_clock.h"
#include "platform/os/thread.h"
#include "tests/unit/unit.h"

#define TOLERANCE_NS (50 * MICROSECOND)

static void *compare_with_kernel(void *strays)
{
	for (unsigned i = 1; i <= 200000; i++) {
		uint64_t before_ns = clock_ns(CLOCK_MONOTONIC), quick_ns = quick_clock_ns();

		*(unsigned *)strays += quick_ns + TOLERANCE_NS < before_ns ||
				       quick_ns > clock_ns(CLOCK_MONOTONIC) + TOLERANCE_NS;
		if (i % 20000 == 0)
			thread_sleep(i / 1000 * 20 * MICROSECOND);
	}
	return NULL;
}

START_TEST(it_agrees_with_the_kernels_in_two_threads_and_after_pauses)
{
	unsigned strays[2] = { 0 };
	pthread_t other;

	ck_assert_int_eq(pthread_create(&other, NULL, compare_with_kernel, &strays[0]), 0);
	compare_with_kernel(&strays[1]);
	pthread_join(other, NULL);
	ck_assert_uint_eq(strays[0] + strays[1], 0);
}
END_TEST

void unit_add_tests(TCase *tests)
{
	tcase_add_test(tests, it_agrees_with_the_kernels_in_two_threads_and_after_pauses);
}
