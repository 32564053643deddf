#include "formats/account.h"
#include "platform/os/clock.h"
#include "pprof/codec.h"
#include "sampler/run_queue.h"
#include "tests/unit/unit.h"

#include <stdlib.h>

#define MS ((int64_t)MILLISECOND)
#define START_NS (INT64_C(1700000000000) * MS)

static struct error error;

/* A thread runs for 4 ms in each turn, and the kernel counts its wait as the next turn begins. */
START_TEST(a_thread_that_takes_turns_is_queued_for_the_rest)
{
	static const uint64_t turns_ms[] = { 4, 8, 20, 100 };
	uint64_t turn_ms = turns_ms[_i], queued = 0, all = 0, seed = 1;
	struct run_queue queue = { 0 };

	for (uint64_t round = 1; round <= 1000; round++) {
		seed = seed * UINT64_C(6364136223846793005) + 1;

		uint64_t ms = 10 * round + (seed >> 33) % 10, part_ms = ms % turn_ms;
		struct run_queue_look look = {
			ms * MS,
			(ms / turn_ms * 4 + (part_ms < 4 ? part_ms : 4)) * MS,
			ms / turn_ms * (turn_ms - 4) * MS,
			.is_running = true,
			.intervals = 1,
			.interval_ns = 10 * MS,
		};

		queued += run_queue_update(&queue, &look).queued;
		all++;
	}
	ck_assert_double_eq_tol((double)queued / (double)all, 1 - 4.0 / (double)turn_ms, 0.05);
}
END_TEST

START_TEST(a_wait_that_began_before_the_last_visit_is_taken_from_the_sleep)
{
	struct run_queue queue = { .visited_ns = 1000 * MS };
	struct run_queue_look look = { 1010 * MS, 2 * MS, 58 * MS, .intervals = 1,
				       .interval_ns = 10 * MS };

	ck_assert_uint_eq(run_queue_update(&queue, &look).woken, 5);
	look.time_ns += 10 * MS;
	look.queued_ns += 3 * MS;
	ck_assert_uint_eq(run_queue_update(&queue, &look).woken, 0);
}
END_TEST

START_TEST(counts_are_put_off_only_where_no_wait_can_hide)
{
	struct run_queue queue = { 0 };
	struct run_queue_look look = { 1000 * MS, .intervals = 1, .interval_ns = 10 * MS };

	ck_assert(!run_queue_may_put_off(&queue));
	run_queue_update(&queue, &look);
	while (run_queue_may_put_off(&queue))
		ck_assert_uint_lt(queue.put_off++, 10);
	ck_assert_uint_gt(queue.put_off, 0);

	/* Short waits from all that time are not one long one. */
	look.time_ns += 80 * MS;
	look.queued_ns += 40 * MS;
	ck_assert_uint_eq(run_queue_update(&queue, &look).woken, 0);
	run_queue_take_for_asleep(&queue, look.time_ns += 10 * MS);
	ck_assert(!run_queue_may_put_off(&queue));
}
END_TEST

static struct profile *new_profile(enum event event)
{
	struct profile *profile = profile_new_for_event(event, 10 * MS);

	profile->info.time_ns = START_NS;
	profile_comment(profile, "pid", "7");
	times_set_resolution(profile, 1);
	return profile;
}

static void add_pause(struct profile *profile, int64_t pid, int64_t start_ms, int64_t length_ms)
{
	struct pause pause = { START_NS + start_ms * MS, length_ms * MS, 1, .pid = pid };

	ck_assert(pauses_add(&profile->pauses, pause, start_ms % 2 ? "odd" : "even", "cause"));
	pauses_tidy(profile);
}

START_TEST(at_the_limit_the_shortest_pauses_are_joined_and_the_sums_stay)
{
	struct profile *profile = new_profile(EVENT_CPU), *copy;
	int64_t count = 0, total_ms = 0, longest_alone_ms = 0;
	struct writer out = { 0 };

	profile_set_limit(profile, 1 << 20);
	for (int64_t i = 1; i <= 20000; i++)
		add_pause(profile, 7, i * 1001, i == 5 ? 900 : 1);
	ck_assert_int_eq(pprof_write(profile, &out, true, &error), 0);
	ck_assert_int_eq(pprof_read(out.bytes, out.size, &copy, &error), 0);
	ck_assert_int_eq(profile_merge(copy, profile, &error), 0);
	ck_assert_uint_lt(copy->pauses.keys.count, 1000);
	pauses_for_each(pause, &copy->pauses) {
		count += pause->count;
		total_ms += pause->duration_ns / MS;
		if (pause->count == 1 && pause->duration_ns / MS > longest_alone_ms)
			longest_alone_ms = pause->duration_ns / MS;
	}
	ck_assert_int_eq(count, 20000);
	ck_assert_int_eq(total_ms, 19999 + 900);
	ck_assert_int_eq(longest_alone_ms, 900);
	writer_close(&out);
	profile_free(profile);
	profile_free(copy);
}
END_TEST

/* Of the profile's first span, which has so many samples in a span inside it. */
static struct account account_with(struct profile *profile, int64_t start_ms, int64_t length_ms,
				   int64_t samples)
{
	struct marked_span span = { 1, START_NS + start_ms * MS, length_ms * MS,
				    .state = SPAN_ENDED };
	uint32_t leaf = profile_marker(profile, "[unknown]");
	const int64_t values[] = { samples, samples * 10 * MS };
	struct tally tallies[3] = { 0 };

	span.parent = spans_add(&profile->spans, span, "outer", "");
	span.id++;

	uint32_t inner = spans_add(&profile->spans, span, "inner", "");

	ck_assert_int_eq(profile_add(profile, &leaf, 1, NULL, 0, values), 0);
	times_add_in_span(profile, profile->last_sample, START_NS / MS, inner, values);
	ck_assert(account_tally(profile, NULL, tallies));
	profile_free(profile);
	return account_of(&tallies[1], &span);
}

START_TEST(cpu_samples_leave_unknown_what_is_neither_running_nor_paused)
{
	struct profile *profile = new_profile(EVENT_CPU);

	add_pause(profile, 6, 110, 80);
	add_pause(profile, 7, 50, 70);
	add_pause(profile, 7, 150, 10);
	add_pause(profile, 7, 295, 100);

	struct account account = account_with(profile, 100, 200, 3);

	ck_assert_int_eq(account.parts_ns[CAUSE_RUNNING], 30 * MS);
	ck_assert_int_eq(account.parts_ns[CAUSE_PAUSED], 35 * MS);
	ck_assert_int_eq(account.unknown_ns, 135 * MS);
	ck_assert_str_eq(account_main_cause(&account), "unknown");
}
END_TEST

START_TEST(wall_samples_are_scaled_to_the_part_that_was_recorded)
{
	struct account account = account_with(new_profile(EVENT_WALL), 100, 205, 19);

	ck_assert_int_eq(account.parts_ns[CAUSE_RUNNING], 205 * MS);
	account = account_with(new_profile(EVENT_WALL), -300, 500, 20);
	ck_assert_int_eq(account.parts_ns[CAUSE_RUNNING], 200 * MS);
	ck_assert_int_eq(account.unknown_ns, 300 * MS);
}
END_TEST

void unit_add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, a_thread_that_takes_turns_is_queued_for_the_rest, 0, 4);
	tcase_add_test(tests, a_wait_that_began_before_the_last_visit_is_taken_from_the_sleep);
	tcase_add_test(tests, counts_are_put_off_only_where_no_wait_can_hide);
	tcase_add_test(tests, at_the_limit_the_shortest_pauses_are_joined_and_the_sums_stay);
	tcase_add_test(tests, cpu_samples_leave_unknown_what_is_neither_running_nor_paused);
	tcase_add_test(tests, wall_samples_are_scaled_to_the_part_that_was_recorded);
}
