#include "platform/base/calendar.h"
#include "platform/os/clock.h"
#include "pprof/codec.h"
#include "pprof/model.h"
#include "tests/unit/unit.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#define START_MS INT64_C(1700000000000)
#define MS ((int64_t)MILLISECOND)

static struct error error;

static struct profile *new_profile(enum event event, int64_t duration_ms)
{
	struct profile *profile = profile_new_for_event(event, MS);

	profile->info.time_ns = START_MS * MS;
	profile->info.duration_ns = duration_ms * MS;
	times_set_resolution(profile, 1);
	return profile;
}

/* At `ms` after the start; a negative one gives no time. */
static void add(struct profile *profile, long stack, int64_t ms, const int64_t *values)
{
	char name[32];

	snprintf(name, sizeof(name), "f%ld", stack);

	struct profile_line line = { .function = profile_function(profile, name, "", "") };
	uint32_t location = profile_location(profile, 0, 0, &line, 1);

	if (profile_add(profile, &location, 1, NULL, 0, values) != 0)
		ck_abort();
	if (ms >= 0)
		times_add(profile, profile->last_sample, START_MS + ms, values);
}

static struct profile *through_a_file(struct profile *profile)
{
	struct writer out = { 0 };

	ck_assert_int_eq(pprof_write(profile, &out, true, &error), 0);
	profile_free(profile);
	ck_assert_msg(pprof_read(out.bytes, out.size, &profile, &error) == 0, "%s", error.text);
	writer_close(&out);
	return profile;
}

static int64_t total_between(const struct profile *profile, size_t type, int64_t from, int64_t to)
{
	struct time_range time_range = { (START_MS + from) * MS, (START_MS + to) * MS };
	struct profile *part =
		profile_copy_part(profile, &(struct profile_part){ .time_range = &time_range });
	int64_t total = part->magnitudes[type];

	profile_free(part);
	return total;
}

/* Once for each way that a file can hold weights: equal, as counts, and in full. */
START_TEST(any_time_range_of_a_file_holds_exactly_its_samples)
{
	enum {
		DURATION = 500
	};
	struct profile *profile = new_profile(EVENT_CPU, DURATION);
	int64_t truth[DURATION] = { 0 };

	srandom(_i);
	for (int i = 0; i < 3000; i++) {
		int64_t ms = random() % DURATION, count = _i == 0 ? 1 : 1 + random() % 5;
		int64_t amount = _i == 2 ? random() : count * MS;

		add(profile, random() % 400, ms, (int64_t[]){ count, amount });
		truth[ms] += amount;
	}
	profile = through_a_file(profile);
	for (int trial = 0; trial < 50; trial++) {
		int64_t from = random() % DURATION, to = from + 1 + random() % (DURATION - from),
			sum = 0;

		for (int64_t ms = from; ms < to; ms++)
			sum += truth[ms];
		ck_assert_int_eq(total_between(profile, 1, from, to), sum);
	}
	profile_free(profile);
}
END_TEST

START_TEST(what_has_no_time_counts_whole_wherever_the_profile_overlaps)
{
	struct profile *profile = new_profile(EVENT_ALLOC, 100);

	add(profile, 1, 10, (int64_t[]){ 1, 64, 0, 0 });
	add(profile, 1, 60, (int64_t[]){ 1, 32, 0, 0 });
	add(profile, 1, -1, (int64_t[]){ 0, 0, 1, 500 });
	profile = through_a_file(profile);
	ck_assert_int_eq(total_between(profile, 1, 50, 70), 32);
	ck_assert_int_eq(total_between(profile, 3, 50, 70), 500);
	ck_assert_int_eq(total_between(profile, 3, 100, 200), 0);
	profile_free(profile);
}
END_TEST

START_TEST(a_sample_with_very_many_times_comes_back_whole)
{
	struct profile *profile = new_profile(EVENT_CPU, 200000);

	add(profile, 1, -1, (int64_t[]){ 0, 7 });
	for (int64_t ms = 0; ms < 200000; ms++)
		add(profile, 1, ms, (int64_t[]){ 1, MS });
	profile = through_a_file(profile);
	ck_assert_uint_eq(profile->samples.count, 1);
	ck_assert_int_eq(profile->magnitudes[1], 200000 * MS + 7);
	ck_assert_int_eq(total_between(profile, 0, 65000, 190000), 125000);
	profile_free(profile);
}
END_TEST

START_TEST(at_the_limit_times_coarsen_and_say_so_before_a_stack_is_lost)
{
	struct profile *timed = new_profile(EVENT_CPU, 100000), *plain = new_profile(EVENT_CPU, 0);
	const size_t limit = 256 << 10;

	profile_set_limit(timed, limit);
	profile_set_limit(plain, limit);
	for (int64_t ms = 0; ms < 100000; ms++) {
		long stack = ms % 100 ? ms % 3 : ms;

		add(timed, stack, ms, (int64_t[]){ 1, MS });
		add(plain, stack, -1, (int64_t[]){ 1, MS });
	}
	ck_assert(!profile_is_full(timed));
	ck_assert_uint_eq(timed->samples.count, plain->samples.count);
	ck_assert_uint_lt(profile_memory(timed), limit + limit / 4);
	timed = through_a_file(timed);

	int64_t resolution = timed->times.resolution_ms;

	ck_assert_int_gt(resolution, 1);
	ck_assert_ptr_nonnull(strstr(profile_comment_of(timed, "times"), "coarsened"));
	ck_assert_int_eq(total_between(timed, 0, 0, 100000), 100000);
	ck_assert_int_le(llabs(total_between(timed, 0, 20000, 70000) - 50000), resolution);
	profile_free(timed);
	profile_free(plain);
}
END_TEST

enum {
	READ_LIMIT = 1 << 20
};

static int read_within_limit(struct profile **profile)
{
	struct writer out = { 0 };

	ck_assert_int_eq(pprof_write(*profile, &out, true, &error), 0);
	profile_free(*profile);

	int err = pprof_read_as(out.bytes, out.size, &(struct reading){ .limit = READ_LIMIT },
				profile, &error);

	writer_close(&out);
	return err;
}

START_TEST(reading_within_a_limit_coarsens_times_and_truncates_stacks_but_loses_nothing)
{
	struct profile *profile = new_profile(EVENT_CPU, 200000);

	for (int64_t ms = 0; ms < 200000; ms++)
		add(profile, ms % 200, ms, (int64_t[]){ 1, MS });
	for (uint32_t pair = 0; pair < 200 * 200; pair++)
		profile_add(profile, (uint32_t[]){ 1 + pair / 200, 1 + pair % 200 }, 2, NULL, 0,
			    (int64_t[]){ 1, 0 });
	ck_assert_uint_gt(profile_memory(profile), 4 * READ_LIMIT);
	ck_assert_msg(read_within_limit(&profile) == 0, "%s", error.text);
	ck_assert_uint_lt(profile_memory(profile), 2 * READ_LIMIT);
	ck_assert_uint_gt(profile->times.resolution_ms, 1);
	ck_assert_uint_ne(intern_find(&profile->strings, "[truncated]", sizeof("[truncated]")), 0);
	ck_assert_int_eq(profile->magnitudes[0], 240000);
	ck_assert_int_eq(total_between(profile, 1, 0, 200000), 200000 * MS);
	profile_free(profile);
}
END_TEST

START_TEST(what_cannot_fit_a_limit_is_refused_by_name)
{
	static const char *const causes[] = { "expands past", "its names", "its times",
					      "one of its messages" };
	static uint32_t deep[100000];
	struct profile *profile = new_profile(EVENT_CPU, 1);

	add(profile, 0, 0, (int64_t[]){ 1, MS });
	for (long i = 0; i < (long[]){ 100000, 20000, 0, 0 }[_i]; i++)
		add(profile, i, -1, (int64_t[]){ 1, MS });
	/* No resolution joins times that leap to and fro by a month. */
	for (int64_t i = 0; _i == 2 && i < 60000; i++)
		add(profile, 1, i % 2 << 32, (int64_t[]){ 1, MS });
	for (size_t i = 0; i < 100000; i++)
		deep[i] = 1;
	profile_add(profile, deep, _i == 3 ? 100000 : 1, NULL, 0, (int64_t[]){ 1, MS });
	ck_assert_int_eq(read_within_limit(&profile), -EFBIG);
	ck_assert_msg(strstr(error.text, causes[_i]), "%s", error.text);
}
END_TEST

START_TEST(weights_beyond_a_samples_values_are_refused)
{
	struct profile *profile = new_profile(EVENT_LOCK, 10), *copy;
	struct writer out = { 0 };

	add(profile, 1, 1, (int64_t[]){ 1, 10 });
	add(profile, 1, 2, (int64_t[]){ 1, 25 });
	profile_values_of(profile, 1)[1] = 30;
	ck_assert_int_eq(pprof_write(profile, &out, false, &error), 0);
	ck_assert_int_eq(pprof_read(out.bytes, out.size, &copy, &error), -EINVAL);
	ck_assert_ptr_nonnull(strstr(error.text, "times"));
	writer_close(&out);
	profile_free(profile);
}
END_TEST

START_TEST(the_calendar_agrees_with_the_c_library)
{
	char expected[32];
	struct tm utc;

	for (time_t seconds = 0; seconds < INT64_C(5000000000); seconds += 86400 * 11 + 3727) {
		strftime(expected, sizeof(expected), "%Y%m%dT%H%M%S", gmtime_r(&seconds, &utc));
		ck_assert_str_eq(calendar_compact(seconds).text, expected);
	}
}
END_TEST

void unit_add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, any_time_range_of_a_file_holds_exactly_its_samples, 0, 3);
	tcase_add_test(tests, what_has_no_time_counts_whole_wherever_the_profile_overlaps);
	tcase_add_test(tests, a_sample_with_very_many_times_comes_back_whole);
	tcase_add_test(tests, at_the_limit_times_coarsen_and_say_so_before_a_stack_is_lost);
	tcase_add_test(
		tests,
		reading_within_a_limit_coarsens_times_and_truncates_stacks_but_loses_nothing);
	tcase_add_loop_test(tests, what_cannot_fit_a_limit_is_refused_by_name, 0, 4);
	tcase_add_test(tests, weights_beyond_a_samples_values_are_refused);
	tcase_add_test(tests, the_calendar_agrees_with_the_c_library);
}
