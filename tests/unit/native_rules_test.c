/* The exception table, and walks that start from garbage. */
#include "platform/os/libc.h"
#include "platform/os/objects.h"
#include "tests/unit/native_walk.h"
#include "tests/unit/unit.h"
#include "walker/native/tables.h"
#include "walker/rcu.h"
#include "walker/tables.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static struct walk walk;

static void start_tables(void)
{
	static struct walker_tables tables;

	walker_tables_use(&tables, NULL);
	ck_assert_int_eq(native_start(), 0);
}

static void drain_nothing(void *unused)
{
	(void)unused;
}

START_TEST(exception_table_keeps_ranges_as_it_grows_and_stays_bounded)
{
	const uint32_t rows = 20000, stride = 700, length = 600;

	for (uint32_t i = 0; i < rows; i++)
		rules_add(spot_at(9, i * stride), spot_at(9, i * stride + length),
			  (struct rule){ .cfa_offset = (int32_t)i });

	uint32_t hits = 0, wrong = 0;

	for (uint32_t i = 0; i < rows; i++) {
		const struct rule *first = rules_find(spot_at(9, i * stride));
		const struct rule *last = rules_find(spot_at(9, i * stride + length - 1));

		hits += first && last;
		wrong += (first && first->cfa_offset != (int32_t)i) ||
			 (last && last->cfa_offset != (int32_t)i) ||
			 rules_find(spot_at(9, i * stride + length)) ||
			 rules_find(spot_at(8, i * stride));
	}
	ck_assert_uint_eq(wrong, 0);
	ck_assert_uint_gt(hits, rows * 0.99);
	rules_add(spot_at(10, 0), spot_at(10, 200000 * GRANULE), (struct rule){ 0 });
	ck_assert_uint_le(rules_capacity(native_tables.rules) * sizeof(struct rule_entry), 2 << 20);
	rcu_reclaim(drain_nothing, NULL);
}
END_TEST

/* Every word is a place in libc, in the garbage itself, or anywhere. */
START_TEST(walks_from_garbage_end_without_a_fault)
{
	enum {
		WORDS = 512
	};
	size_t page = (size_t)getpagesize();
	uintptr_t *stack = mmap(NULL, 3 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct native_frame frames[MAX_FRAMES];
	struct loaded_object libc = objects_holding(libc_address());
	unsigned short seed[3] = { 1, 2, 3 };
	size_t steps = 0;
	ucontext_t context;

	stack += page / sizeof(*stack);
	ck_assert_int_eq(mprotect(stack, page, PROT_READ | PROT_WRITE), 0);
	for (int round = 0; round < 5000; round++) {
		uintptr_t bases[] = { libc.start, (uintptr_t)stack, 0 };
		uintptr_t sizes[] = { libc.end - bases[0], 4096, UINTPTR_MAX };

		for (size_t i = 0; i < WORDS; i++) {
			size_t kind = i == SAVED_PC ? 0 : i == SAVED_SP ? 1 : nrand48(seed) % 3;
			uintptr_t random =
				(uintptr_t)jrand48(seed) << 31 ^ (uintptr_t)nrand48(seed);

			stack[i] = (bases[kind] + random % sizes[kind]) & (kind == 1 ? ~7UL : ~0UL);
		}
		memcpy(context_registers(&context), stack,
		       SAVED_REGISTERS * sizeof(saved_register));
		walk_from(&context, &walk);
		steps += walk_read(&walk, frames);
	}
	ck_assert_uint_gt(steps, 5500);
}
END_TEST

void unit_add_tests(TCase *tests)
{
	tcase_add_checked_fixture(tests, start_tables, NULL);
	tcase_add_test(tests, exception_table_keeps_ranges_as_it_grows_and_stays_bounded);
	tcase_add_test(tests, walks_from_garbage_end_without_a_fault);
}
