#include "platform/os/clock.h"
#include "pprof/codec.h"
#include "pprof/model.h"
#include "tests/unit/unit.h"

#include <stdio.h>
#include <string.h>

enum {
	LIMIT = 1 << 20,
	REQUESTS = 100000,
	SLOW_ONE_IN = 1000,
};

#define MS ((int64_t)MILLISECOND)

static struct error error;

static struct profile *new_profile(size_t limit)
{
	struct profile *profile = profile_new_for_event(EVENT_CPU, MS);

	profile_set_limit(profile, limit);
	times_set_resolution(profile, 1);
	return profile;
}

/* As the consumer does: a span is open when it is sampled, and ends later. */
static void add_request(struct profile *profile, int number, const char *name)
{
	const int64_t values[] = { 1, MS };
	struct profile_line line = { .function = profile_function(profile, "serve", "", "") };
	uint32_t location = profile_location(profile, 0, 0, &line, 1);
	struct marked_span outer = { .id = 2 * (uint64_t)number + 1, .start_ns = number * MS };
	struct marked_span inner = { .id = outer.id + 1,
				     .start_ns = outer.start_ns,
				     .state = SPAN_ENDED };
	char trace_id[40];

	snprintf(trace_id, sizeof(trace_id), "%032x", number);
	spans_tidy(profile);
	inner.parent = spans_add(&profile->spans, outer, name, trace_id);
	if (profile_add(profile, &location, 1, NULL, 0, values) != 0)
		ck_abort();
	times_add_in_span(profile, profile->last_sample, number,
			  number % 2 ? inner.parent : spans_add(&profile->spans, inner, "sql", ""),
			  values);
	outer.state = SPAN_ENDED;
	outer.duration_ns = number % SLOW_ONE_IN ? MS + number % 977 : 100 * MS + number;
	spans_add(&profile->spans, outer, name, trace_id);
}

/* Only those in an individual span count for a `least_ns` above zero. */
static int64_t samples_in(const struct profile *profile, const char *name, int64_t least_ns)
{
	const struct spans *spans = &profile->spans;
	int64_t count = 0;

	times_for_each(each, &profile->times, 1) {
		for (uint32_t number = each->span; number;
		     number = spans_at(spans, number)->parent) {
			const struct marked_span *span = spans_at(spans, number);

			if (strstr(spans_text(spans, span->name), name) &&
			    (!least_ns ||
			     (span->duration_ns >= least_ns && span->state == SPAN_ENDED))) {
				count += times_weight(&profile->times, each)[0];
				break;
			}
		}
	}
	return count;
}

static struct profile *through_a_file(struct profile *profile)
{
	struct writer out = { 0 };

	ck_assert_int_eq(pprof_write(profile, &out, false, &error), 0);
	profile_free(profile);
	ck_assert_int_eq(pprof_read(out.bytes, out.size, &profile, &error), 0);
	writer_close(&out);
	return profile;
}

/* Both as samples arrive, and as slices are merged into a recording. */
START_TEST(at_the_limit_slow_spans_stay_whole_and_quick_ones_keep_their_names)
{
	struct profile *capped = new_profile(LIMIT);

	for (int first = 0; first < REQUESTS; first += 500) {
		struct profile *slice = _i ? new_profile(0) : capped;

		for (int number = first; number < first + 500; number++)
			add_request(slice, number, number % 4 < 2 ? "checkout" : "search");
		if (slice == capped)
			continue;
		ck_assert_int_eq(profile_merge(capped, slice, &error), 0);
		profile_free(slice);
	}
	ck_assert_uint_lt(profile_memory(capped), LIMIT);
	capped = through_a_file(capped);
	ck_assert_ptr_nonnull(profile_comment_of(capped, "spans"));
	ck_assert_int_eq(samples_in(capped, "checkout", 100 * MS), REQUESTS / SLOW_ONE_IN);
	ck_assert_int_eq(samples_in(capped, "checkout", 0), REQUESTS / 2);
	ck_assert_int_eq(samples_in(capped, "search", 0), REQUESTS / 2);
	ck_assert_int_eq(samples_in(capped, "sql", 0), REQUESTS / 2);
	profile_free(capped);
}
END_TEST

START_TEST(endless_names_are_bounded_and_lose_no_sample)
{
	struct profile *capped = new_profile(LIMIT);
	char name[40];

	for (int number = 0; number < REQUESTS; number++) {
		snprintf(name, sizeof(name), "GET /user/%d", number);
		add_request(capped, number, name);
	}
	ck_assert_uint_lt(profile_memory(capped), LIMIT);
	ck_assert_int_eq(samples_in(capped, "", 0), REQUESTS);
	ck_assert_int_gt(samples_in(capped, "[other spans]", 0), REQUESTS / 2);
	ck_assert_int_eq(samples_in(capped, "GET", 100 * MS), REQUESTS / SLOW_ONE_IN);
	profile_free(capped);
}
END_TEST

START_TEST(an_end_is_believed_whenever_it_comes)
{
	const struct marked_span news[] = { { .id = 7, .duration_ns = 30 },
					    { .id = 7, .duration_ns = 10 },
					    { .id = 7, .duration_ns = 25, .state = SPAN_ENDED } };
	struct spans spans = { 0 };

	for (int i = 0; i < 3; i++)
		ck_assert_uint_eq(spans_add(&spans, news[(i + _i) % 3], "name", ""), 1);
	ck_assert_int_eq(spans_at(&spans, 1)->duration_ns, 25);
	ck_assert_int_eq(spans_at(&spans, 1)->state, SPAN_ENDED);
	spans_clear(&spans);
}
END_TEST

void unit_add_tests(TCase *tests)
{
	tcase_add_loop_test(
		tests, at_the_limit_slow_spans_stay_whole_and_quick_ones_keep_their_names, 0, 2);
	tcase_add_test(tests, endless_names_are_bounded_and_lose_no_sample);
	tcase_add_loop_test(tests, an_end_is_believed_whenever_it_comes, 0, 3);
}
