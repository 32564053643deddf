/* reports.h - puts a profile that a reader accepted through everything that may come next. */
#pragma once

#include "cli/report/diff.h"
#include "cli/report/top.h"
#include "formats/folded/folded.h"
#include "formats/jfr/jfr.h"
#include "formats/page/html.h"
#include "pprof/codec.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

static inline void check_pprof_round_trip(const struct profile *profile)
{
	struct profile *copy;
	struct error error;
	struct writer out = { 0 };

	assert(pprof_write(profile, &out, false, &error) == 0);
	assert(pprof_read(out.bytes, out.size, &copy, &error) == 0);
	assert(profile_totals(copy).all == profile_totals(profile).all);
	/* A merge with a coarser profile leaves the earlier times apart, and reading joins them. */
	assert(profile->times.resolution_ms > 1 ? copy->times.count <= profile->times.count
						: copy->times.count == profile->times.count);
	assert(copy->spans.ids.count == profile->spans.ids.count);
	profile_free(copy);
	writer_close(&out);
}

static inline void check_folded_reads_back(const struct profile *profile)
{
	struct profile *copy;
	struct error error;
	struct writer out = { 0 };

	assert(folded_write(profile, true, &out) == 0);

	FILE *stream = fmemopen(out.bytes, out.size, "r");

	assert(folded_read(stream, &copy, &error) == 0);
	fclose(stream);
	profile_free(copy);
	writer_close(&out);
}

/* Each count is an event, so large ones are left out. */
static inline void check_jfr_reads_back(const struct profile *profile)
{
	struct reading reading = { 0 };
	struct profile *copy;
	struct error error;
	struct writer out = { 0 };
	bool is_small = true;

	for (size_t type = 0; type < profile->type_count; type++) {
		bool is_count = type == 0 || type == profile_type_named(profile, "samples") ||
				!strcmp(profile_text(profile, profile->types[type].unit), "count");

		is_small &= profile->magnitudes[type] < (is_count ? 10000 : INT64_C(1) << 32);
	}
	if (is_small &&
	    (profile->type_count == 1 || profile->info.period > 1000000 ||
	     profile_type_named(profile, "samples") == 0) &&
	    jfr_write(&profile, 1, &out, &error) == 0) {
		FILE *stream = fmemopen(out.bytes, out.size, "r");
		int err = jfr_read(stream, &reading, &copy, &error);

		assert(err == 0 || err == -READING_LACKS_EVENT);
		fclose(stream);
		profile_free(copy);
	}
	writer_close(&reading.notes);
	writer_close(&out);
}

/* Frees the profile. */
static inline void check_reports(struct profile *profile)
{
	struct profile *merged = profile_new_like(profile);
	struct diff diff = { .profiles = { profile, merged }, .titles = { "a", "b" } };
	struct ranking_style style = { .rows = 10 };
	struct error error;
	struct time_range time_range = { profile->info.time_ns,
					 profile_end_ns(&profile->info) / 2 };
	struct writer page = { 0 };
	FILE *nowhere = fopen("/dev/null", "w");

	check_pprof_round_trip(profile);
	check_folded_reads_back(profile);
	check_jfr_reads_back(profile);
	profile_set_limit(merged, profile_memory(merged) + 512);
	assert(profile_merge(merged, profile, &error) == 0);
	assert(profile_totals(merged).all == profile_totals(profile).all);
	diff.scales[profile->main_type] = 1.5;
	assert(top_print(profile, 1, &(struct top_question){ 0 }, NULL, &style, nowhere, &error) ==
	       0);
	assert(diff_print(&diff, &style, nowhere) == 0);
	assert(html_write_diff(&diff, false, &page) == 0);
	assert(html_write(profile, &(struct output_style){ .threads = true }, &page) == 0);
	writer_close(&page);
	profile_free(
		profile_copy_part(profile, &(struct profile_part){ .time_range = &time_range }));
	fclose(nowhere);
	profile_free(merged);
	profile_free(profile);
}
