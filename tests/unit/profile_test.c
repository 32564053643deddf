#include "formats/folded/folded.h"
#include "platform/os/clock.h"
#include "pprof/codec.h"
#include "pprof/model.h"
#include "tests/unit/unit.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

enum {
	PERIOD = 1000
};

static struct error error;

static uint32_t call(struct profile *profile, const char *name, int line)
{
	struct profile_line at = { profile_function(profile, name, "", "A.java"), line };

	return profile_location(profile, profile_kind_mapping(profile, FRAME_COMPILED), 0, &at, 1);
}

static void add(struct profile *profile, const char *thread, const char *leaf, int line, int64_t ns)
{
	uint32_t stack[] = { leaf[0] == '[' ? profile_marker(profile, leaf)
					    : call(profile, leaf, line),
			     call(profile, "main", 1) };
	struct profile_label label = { profile_string(profile, "thread"),
				       profile_string(profile, thread ?: "") };

	ck_assert_int_eq(profile_add(profile, stack, leaf[0] == '[' ? 1 : 2, &label, !!thread,
				     (int64_t[]){ 1, ns }),
			 0);
}

static void assert_folded(const struct profile *profile, bool threads, const char *expected)
{
	struct writer out = { 0 };

	ck_assert_int_eq(folded_write(profile, threads, &out), 0);
	ck_assert_str_eq(writer_string(&out), expected);
	writer_close(&out);
}

static char *encode(const struct profile *profile, bool gzip, size_t *size)
{
	struct writer out = { 0 };

	ck_assert_int_eq(pprof_write(profile, &out, gzip, &error), 0);
	*size = out.size;
	return out.bytes;
}

static struct profile *example(void)
{
	struct profile *profile = profile_new_for_event(EVENT_CPU, PERIOD);

	profile->info.time_ns = 50 * SECOND;
	profile->info.duration_ns = 10 * SECOND;
	profile_comment(profile, "command", "first");
	profile_comment(profile, "command", "java A");
	add(profile, "one", "work", 7, 2 * PERIOD);
	add(profile, "two", "work", 8, 3 * PERIOD);
	add(profile, NULL, "[unsampled]", 0, 4 * PERIOD);
	return profile;
}

START_TEST(folded_lines_join_by_name_and_count_intervals)
{
	struct profile *profile = example();

	assert_folded(profile, false, "main;work 5\n[unsampled] 4\n");
	assert_folded(profile, true,
		      "[one];main;work 2\n[two];main;work 3\n[no thread];[unsampled] 4\n");
	profile_free(profile);
}
END_TEST

START_TEST(parts_of_intervals_are_not_rounded_away)
{
	struct profile *small = profile_new_for_event(EVENT_CPU, PERIOD),
		       *large = profile_new_for_event(EVENT_CPU, PERIOD);

	for (char name[] = "a"; name[0] <= 'd'; name[0]++) {
		add(small, NULL, name, 1, PERIOD * 2 / 5);
		add(large, NULL, name, 1, PERIOD * 7 / 5);
	}
	assert_folded(small, false, "main;a 400\nmain;b 400\nmain;c 400\nmain;d 400\n");
	assert_folded(large, false, "main;a 1\nmain;b 2\nmain;c 1\nmain;d 2\n");
	profile_free(small);
	profile_free(large);
}
END_TEST

START_TEST(pprof_round_trips_and_every_cut_is_refused)
{
	struct profile *profile = example(), *copy;
	size_t size;
	char *bytes = encode(profile, _i, &size);

	for (size_t cut = 0; cut < size; cut++)
		ck_assert_int_eq(pprof_read(bytes, cut, &copy, &error), -EINVAL);
	ck_assert_int_eq(pprof_read(bytes, size, &copy, &error), 0);
	assert_folded(copy, true,
		      "[one];main;work 2\n[two];main;work 3\n[no thread];[unsampled] 4\n");
	ck_assert_mem_eq(&copy->info, &profile->info, sizeof(copy->info));
	ck_assert_str_eq(profile_comment_of(copy, "command"), "java A");
	ck_assert_int_eq(profile_kind_of(copy, 1), FRAME_COMPILED);
	ck_assert_int_eq(profile_kind_of(copy, copy->locations.count), FRAME_MARKER);
	free(bytes);
	profile_free(profile);
	profile_free(copy);
}
END_TEST

START_TEST(stacks_of_any_depth_come_back_as_they_were_added)
{
	struct intern stacks = { 0 };
	uint32_t frames[100];

	for (uint32_t i = 0; i < 100; i++)
		frames[i] = 1 + i * i * i * 4000;
	for (size_t depth = 0; depth <= 100; depth++) {
		const uint32_t *leaf = frames + 100 - depth;
		uint32_t id = stacks_add(&stacks, leaf, depth);
		struct stack_cursor cursor = stacks_open(&stacks, id);

		for (size_t i = 0; i < depth; i++)
			ck_assert_uint_eq(stacks_next(&cursor), leaf[i]);
		ck_assert_uint_eq(stacks_next(&cursor), 0);
		ck_assert_uint_eq(stacks_extend(&stacks, false, 0, leaf, depth), id);
	}
	ck_assert_uint_eq(stacks.count, 101);
	intern_clear(&stacks);
}
END_TEST

START_TEST(merge_adds_widens_and_refuses_other_types)
{
	struct profile *into = example(), *later = example();
	struct profile *wall = profile_new_for_event(EVENT_WALL, PERIOD);

	later->info.time_ns = 60 * SECOND;
	add(later, "one", "[broken: test]", 0, PERIOD);
	ck_assert_int_eq(profile_merge(into, later, &error), 0);
	assert_folded(into, false, "main;work 10\n[unsampled] 8\n[broken: test] 1\n");
	ck_assert_int_eq(into->info.duration_ns, 20 * SECOND);
	ck_assert_uint_eq(into->comment_count, 1);
	ck_assert_int_eq(profile_totals(into).broken, PERIOD);
	ck_assert_int_eq(profile_merge(into, wall, &error), -EINVAL);
	ck_assert_ptr_nonnull(strstr(error.text, "wall/nanoseconds"));
	profile_free(into);
	profile_free(later);
	profile_free(wall);
}
END_TEST

START_TEST(full_profile_stops_growing_and_keeps_its_totals)
{
	struct profile *profile = example(), *merged = profile_new_like(profile), *copy;
	size_t limit = 64 << 10, size;
	char name[32];

	profile_set_limit(profile, limit);
	profile_set_limit(merged, limit / 2);
	for (int i = 0; i < 20000; i++) {
		snprintf(name, sizeof(name), "f%d", i);
		add(profile, name, name, i, PERIOD);
	}
	add(profile, NULL, "[lost]", 0, PERIOD);
	ck_assert(profile_is_full(profile));
	ck_assert_uint_lt(profile_memory(profile), limit * 5 / 4);
	ck_assert_int_eq(profile_merge(merged, profile, &error), 0);
	ck_assert_uint_lt(profile_memory(merged), limit * 3 / 4);

	char *bytes = encode(merged, true, &size);

	ck_assert_int_eq(pprof_read(bytes, size, &copy, &error), 0);
	ck_assert_int_eq(profile_totals(copy).all, 20010 * PERIOD);
	ck_assert_int_eq(profile_totals(copy).lost, PERIOD);
	free(bytes);
	profile_free(profile);
	profile_free(merged);
	profile_free(copy);
}
END_TEST

START_TEST(levels_are_forgotten_and_sums_are_not)
{
	struct profile *profile = profile_new_for_event(EVENT_ALLOC, PERIOD);
	uint32_t site = call(profile, "new", 1);

	ck_assert_int_eq(profile_add(profile, &site, 1, NULL, 0, (int64_t[]){ 1, 64, 1, 32 }), 0);
	profile_forget_levels(profile);
	ck_assert_mem_eq(profile_values_of(profile, 1), ((int64_t[]){ 1, 64, 0, 0 }), 32);
	assert_folded(profile, false, "new 64\n");
	profile_free(profile);
}
END_TEST

void unit_add_tests(TCase *tests)
{
	tcase_add_test(tests, folded_lines_join_by_name_and_count_intervals);
	tcase_add_test(tests, parts_of_intervals_are_not_rounded_away);
	tcase_add_loop_test(tests, pprof_round_trips_and_every_cut_is_refused, 0, 2);
	tcase_add_test(tests, stacks_of_any_depth_come_back_as_they_were_added);
	tcase_add_test(tests, merge_adds_widens_and_refuses_other_types);
	tcase_add_test(tests, full_profile_stops_growing_and_keeps_its_totals);
	tcase_add_test(tests, levels_are_forgotten_and_sums_are_not);
}
