#include "tests/fuzz/reports.h"

/* Reading less, or in less memory, must not change the sums. */
static void check_partial_reading(const uint8_t *bytes, size_t size, const struct profile *whole)
{
	struct time_range time_range = {
		whole->info.time_ns, whole->info.time_ns / 2 + profile_end_ns(&whole->info) / 2
	};
	struct profile_part part = { .time_range = &time_range };
	struct reading cutting = { .without_times = true, .time_range = &time_range };
	struct profile *read;
	struct error error;

	assert(pprof_read_as(bytes, size, &cutting, &read, &error) == 0);

	struct profile *cut = profile_copy_part(read, &part),
		       *truth = profile_copy_part(whole, &part);

	/* The whole reading joins times that share a step, and those may lie either side of the
	 * cut. */
	assert(whole->times.resolution_ms > 1 ||
	       profile_totals(cut).all == profile_totals(truth).all);
	profile_free(truth);
	profile_free(cut);
	profile_free(read);
	if (pprof_read_as(bytes, size, &(struct reading){ .limit = sizeof(*whole) + 1024 }, &read,
			  &error) == 0) {
		assert(profile_totals(read).all == profile_totals(whole).all);
		profile_free(read);
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	struct profile *profile;
	struct error error;

	if (pprof_read(bytes, size, &profile, &error) == 0) {
		check_partial_reading(bytes, size, profile);
		check_reports(profile);
	}
	return 0;
}
