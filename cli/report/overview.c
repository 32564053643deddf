#include "cli/report/overview.h"

#include "agent/store/journal.h"
#include "cli/report/process_labels.h"
#include "formats/describe.h"
#include "formats/input.h"
#include "platform/base/array.h"
#include "platform/base/text.h"
#include "platform/os/clock.h"

#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/stat.h>

#define DECODING_NS SECOND
/* A window that starts later than this after the last is of another run, even with the same pid. */
#define LONGEST_GAP_NS (250 * (int64_t)MILLISECOND)
#define NAME_TIME "20260314T091500.250113Z.pb.gz"

enum {
	MAX_STEPS = 1500
};

struct file_summary {
	bool is_known;
	off_t size;
	struct timespec changed;
	/* The lane is 0 if the file does not count. */
	uint32_t lane;
	struct profile_info info;
	int64_t total;
	char unit[32];
};

struct charter {
	struct overview *overview;
	enum event event;
	uint64_t deadline_ns;
	struct file_summary *bars;
	size_t count, capacity, pending;
	struct time_range extent;
	int64_t step_ns;
	bool is_out_of_memory;
};

static uint32_t lane_of(struct overview *overview, const struct profile *profile)
{
	struct writer labels = { 0 };
	struct process_label label;

	for (size_t i = 0; i < profile->comment_count; i++) {
		if (!process_label_at(profile, i, &label))
			continue;
		writer_text(&labels, labels.size ? ",[" : "[");
		text_put_json(&labels, label.key);
		writer_byte(&labels, ',');
		text_put_json(&labels, label.value);
		writer_byte(&labels, ']');
	}

	const char *text = writer_string(&labels);
	uint32_t lane = intern_add(&overview->lanes, text, strlen(text) + 1);

	writer_close(&labels);
	return lane;
}

/* A file that cannot be read does not count. Loading a range of it says why. */
static void decode(const struct charter *charter, const char *path, struct file_summary *summary)
{
	struct reading reading = { .has_event = charter->event < EVENT_COUNT,
				   .event = charter->event,
				   .without_times = true };
	struct profile *profile = NULL;
	char finished[PATH_MAX];
	struct error unused;
	int err = journal_finished_path(path, finished)
			  ? journal_read(path, &profile, &unused)
			  : input_load(path, &reading, &profile, &unused);

	writer_close(&reading.notes);
	if (err)
		return;
	if (profile->info.time_ns > 0 &&
	    (!reading.has_event || profile_is_of_event(profile, charter->event))) {
		summary->lane = lane_of(charter->overview, profile);
		summary->info = profile->info;
		summary->total = profile->magnitudes[profile->main_type];
		snprintf(summary->unit, sizeof(summary->unit), "%s", describe_unit(profile));
	}
	profile_free(profile);
}

static struct file_summary summarise(struct charter *charter, const char *path)
{
	struct overview *overview = charter->overview;
	size_t known = overview->paths.count;
	char key[PATH_MAX + 16];
	struct stat status;
	uint32_t id = 0;

	snprintf(key, sizeof(key), "%d %s", charter->event, path);
	if (array_reserve(overview->summaries, overview->capacity, known + 1)) {
		overview->summaries[known] = (struct file_summary){ 0 };
		id = intern_add(&overview->paths, key, strlen(key));
	}
	charter->is_out_of_memory |= !id;
	if (!id || stat(path, &status) != 0)
		return (struct file_summary){ 0 };

	struct file_summary *summary = &overview->summaries[id - 1];

	if (summary->is_known && summary->size == status.st_size &&
	    summary->changed.tv_sec == status.st_mtim.tv_sec &&
	    summary->changed.tv_nsec == status.st_mtim.tv_nsec)
		return *summary;
	if (clock_ns(CLOCK_MONOTONIC) > charter->deadline_ns) {
		charter->pending += !summary->is_known;
		return *summary;
	}
	*summary = (struct file_summary){ .is_known = true,
					  .size = status.st_size,
					  .changed = status.st_mtim };
	decode(charter, path, summary);
	return *summary;
}

static bool continues(const struct listed_file *file, const struct listed_file *before)
{
	size_t size = strlen(file->path);

	return listing_is_window(file) && file->window.has_totals && listing_is_window(before) &&
	       size > strlen(NAME_TIME) &&
	       strncmp(file->path, before->path, size - strlen(NAME_TIME)) == 0 &&
	       llabs(file->window.info.time_ns - profile_end_ns(&before->window.info)) <=
		       LONGEST_GAP_NS;
}

static void gather(struct charter *charter, const struct listing *listing)
{
	struct file_summary bar = { 0 };

	for (size_t i = 0; i < listing->count; i++) {
		const struct listed_file *file = &listing->files[i];

		if (charter->event < EVENT_COUNT && file->named_event < EVENT_COUNT &&
		    file->named_event != charter->event)
			continue;
		if (bar.lane && continues(file, file - 1)) {
			bar.info = file->window.info;
			bar.total = file->window.totals[EVENT_MAIN_TYPE];
		} else {
			bar = summarise(charter, file->path);
		}
		if (!bar.lane)
			continue;
		if (!array_reserve(charter->bars, charter->capacity, charter->count + 1)) {
			charter->is_out_of_memory = true;
			return;
		}
		charter->bars[charter->count++] = bar;
		charter->extent.from_ns = MIN(charter->extent.from_ns, bar.info.time_ns);
		charter->extent.to_ns = MAX(charter->extent.to_ns, profile_end_ns(&bar.info));
	}
}

static int64_t choose_step(int64_t duration_ns)
{
	static const int seconds[] = {
		1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 21600, 86400
	};
	int64_t step_ns = SECOND;

	for (size_t i = 0; i < ARRAY_COUNT(seconds) && step_ns <= duration_ns / MAX_STEPS; i++)
		step_ns = seconds[i] * (int64_t)SECOND;
	while (step_ns <= duration_ns / MAX_STEPS)
		step_ns *= 2;
	return step_ns;
}

/* A file's total is spread evenly over its time. */
static void spread(const struct charter *charter, const struct file_summary *bar, double *values)
{
	double step = (double)charter->step_ns;
	double from = (double)(bar->info.time_ns - charter->extent.from_ns) / step;
	double to = from + MAX((double)bar->info.duration_ns, MILLISECOND) / step;

	for (size_t at = (size_t)from; (double)at < to && at <= MAX_STEPS + 1; at++)
		values[at] += (double)bar->total *
			      (MIN((double)at + 1, to) - MAX((double)at, from)) / (to - from);
}

static int by_lane(const void *left, const void *right)
{
	const struct file_summary *a = left, *b = right;

	return (a->lane > b->lane) - (a->lane < b->lane);
}

static void write_lanes(const struct charter *charter, struct writer *out)
{
	for (size_t next = 0; next < charter->count;) {
		uint32_t lane = charter->bars[next].lane;
		double values[MAX_STEPS + 2] = { 0 };
		size_t first = 0, end = ARRAY_COUNT(values);

		writer_text(out, next ? "," : "");
		for (; next < charter->count && charter->bars[next].lane == lane; next++)
			spread(charter, &charter->bars[next], values);
		while (end && values[end - 1] == 0)
			end--;
		while (first < end && values[first] == 0)
			first++;
		writer_printf(out, "{\"labels\":[%s],\"first\":%zu,\"values\":[",
			      (const char *)intern_key(&charter->overview->lanes, lane), first);
		for (size_t at = first; at < end; at++)
			writer_printf(out, "%s%.6g", at > first ? "," : "", values[at]);
		writer_text(out, "]}");
	}
}

bool overview_write(struct overview *overview, const struct listing *listing, enum event event,
		    struct writer *out)
{
	struct charter charter = { .overview = overview,
				   .event = event,
				   .deadline_ns = clock_ns(CLOCK_MONOTONIC) + DECODING_NS,
				   .extent.from_ns = INT64_MAX };
	struct time_range *extent = &charter.extent;

	gather(&charter, listing);
	extent->from_ns = MIN(extent->from_ns, extent->to_ns);
	charter.step_ns = choose_step(extent->to_ns - extent->from_ns);
	extent->from_ns -= extent->from_ns % charter.step_ns;
	if (charter.count)
		qsort(charter.bars, charter.count, sizeof(*charter.bars), by_lane);
	writer_printf(out,
		      "{\"from\":%" PRId64 ",\"to\":%" PRId64 ",\"step\":%" PRId64
		      ",\"files\":%zu,\"pending\":%zu,\"unit\":",
		      extent->from_ns / (int64_t)MILLISECOND, extent->to_ns / (int64_t)MILLISECOND,
		      charter.step_ns / (int64_t)MILLISECOND, charter.count, charter.pending);
	text_put_json(out, charter.count ? charter.bars[0].unit : "");
	writer_text(out, ",\"lanes\":[");
	write_lanes(&charter, out);
	writer_text(out, "]}");
	free(charter.bars);
	return !charter.is_out_of_memory && !out->err;
}

void overview_clear(struct overview *overview)
{
	intern_clear(&overview->paths);
	intern_clear(&overview->lanes);
	free(overview->summaries);
	*overview = (struct overview){ 0 };
}
