#include "pprof/model.h"
#include "tests/unit/unit.h"

#include <stdio.h>

enum {
	LIMIT = 1 << 20,
	REQUESTS = 50000,
};

static void add_request(struct profile *profile, const char *function, int trace)
{
	char id[40];

	snprintf(id, sizeof(id), "%032x", trace);

	struct profile_line line = { .function = profile_function(profile, function, "", "") };
	uint32_t location = profile_location(profile, 0, 0, &line, 1);
	const struct profile_label labels[] = {
		{ profile_label_string(profile, "endpoint"),
		  profile_label_string(profile, "/pay") },
		{ profile_label_string(profile, "trace_id"), profile_label_string(profile, id) },
	};

	ck_assert_int_eq(profile_add(profile, &location, 1, labels, 2, (int64_t[]){ 1, 1 }), 0);
}

/* Both as samples arrive, and as slices are merged into a recording. */
START_TEST(endless_trace_ids_give_way_to_stacks_and_other_labels)
{
	struct profile *capped = profile_new_for_event(EVENT_CPU, 1);
	struct profile *source = _i ? profile_new_like(capped) : capped;
	struct error error;

	profile_set_limit(capped, LIMIT);
	for (int trace = 0; trace <= REQUESTS; trace++)
		add_request(source, trace < REQUESTS ? "early" : "late", trace);
	if (source != capped) {
		ck_assert_int_eq(profile_merge(capped, source, &error), 0);
		profile_free(source);
	}

	struct stack_cursor stack = profile_stack_of(capped, capped->last_sample);
	uint32_t function = profile_location_at(capped, stacks_next(&stack))->lines[0].function;

	ck_assert_uint_lt(profile_memory(capped), LIMIT);
	ck_assert_int_eq(profile_totals(capped).samples, REQUESTS + 1);
	ck_assert_str_eq(profile_text(capped, profile_function_at(capped, function)->name), "late");
	ck_assert_str_eq(profile_label_of(capped, capped->last_sample, "endpoint"), "/pay");
	ck_assert_ptr_null(profile_label_of(capped, capped->last_sample, "trace_id"));
	ck_assert_ptr_nonnull(profile_label_of(capped, 1, "trace_id"));
	profile_free(capped);
}
END_TEST

void unit_add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, endless_trace_ids_give_way_to_stacks_and_other_labels, 0, 2);
}
