#include "formats/page/content.h"

#include "platform/base/array.h"
#include "platform/os/clock.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
	/* How much of a page each may take if the others are few. They also bound the browser's
	 * work. */
	BYTES_PER_NODE = 8,
	BYTES_PER_ENTRY = 12,
	BYTES_PER_LABEL = 750,
	BYTES_PER_SPAN = 750,
	BYTES_PER_PAUSE = 750,
	/* Room for the summaries of spans, even with nothing else. */
	FEWEST_ENTRIES = 1024,
	/* Times get this coarse before anything else is given up for them. */
	FEWEST_STEPS = 3600,
};

enum outcome {
	FITS,
	TOO_MANY,
	NO_MEMORY,
};

static enum outcome add_entry(struct page_content *content, struct page_entry entry,
			      const int64_t *values, size_t most)
{
	size_t width = content->sides->profiles[0]->type_count, known = content->entries.count;
	bool any = false;

	for (size_t type = 0; type < width; type++)
		any |= values[type] != 0;
	if (!any)
		return FITS;
	if (!array_reserve(content->values, content->value_capacity, (known + 1) * width))
		return NO_MEMORY;
	memset(&content->values[known * width], 0, width * sizeof(*values));

	uint32_t id = intern_add(&content->entries, &entry, sizeof(entry));

	for (size_t type = 0; id && type < width; type++)
		content->values[(id - 1) * width + type] += values[type];
	if (!id)
		return NO_MEMORY;
	return content->entries.count > most ? TOO_MANY : FITS;
}

static enum outcome add_sample(struct page_content *content, uint32_t source, uint32_t sample,
			       size_t most)
{
	const struct profile *profile = page_labels_source(content->sides, source);
	uint32_t set = profile_sample_at(profile, sample)->label_set;
	bool is_shown = source < DIFF_SIDES;
	struct page_entry entry = { .time_ms = -1,
				    .source = source,
				    .node = is_shown ? content->tree.leaves[source][sample] : 0,
				    .labels = content->labels.set_ids[source][set] };
	int64_t untimed[PROFILE_MAX_TYPES];
	enum outcome outcome = FITS;

	for (size_t type = 0; type < profile->type_count; type++) {
		int64_t value = profile_values_of(profile, sample)[type];

		untimed[type] = is_shown ? value : llabs(value);
	}
	times_for_each(each, &profile->times, sample) {
		const int64_t *weight = times_weight(&profile->times, each);
		struct page_entry timed = entry;

		if (!content->step_ms || outcome != FITS)
			break;
		timed.time_ms = each->time_ms - each->time_ms % content->step_ms;
		timed.span = content->span_numbers[each->span];
		outcome = add_entry(content, timed, weight, most);
		for (size_t type = 0; type < profile->type_count; type++)
			untimed[type] -= weight[type];
	}
	return outcome ?: add_entry(content, entry, untimed, most);
}

static enum outcome add_entries(struct page_content *content, size_t most)
{
	enum outcome outcome = FITS;

	intern_clear(&content->entries);
	for (uint32_t source = 0; source < PAGE_LABELS_SOURCES; source++) {
		const struct profile *profile = page_labels_source(content->sides, source);

		for (uint32_t sample = 1; profile && !outcome && sample <= profile->samples.count;
		     sample++)
			outcome = add_sample(content, source, sample, most);
	}
	return outcome;
}

static bool choose_labels(struct page_content *content, size_t bytes)
{
	return page_labels_build(&content->labels, content->sides, bytes / BYTES_PER_LABEL,
				 content->pools);
}

static bool choose_tables(struct page_content *content, size_t bytes)
{
	const struct profile *first = content->sides->profiles[0];

	spans_clear(&content->spans);
	pauses_clear(&content->pauses);
	return page_tree_build(&content->tree, content->sides, bytes / BYTES_PER_NODE) &&
	       choose_labels(content, bytes) &&
	       (!content->step_ms ||
		(spans_summarise(&first->spans, bytes / BYTES_PER_SPAN, false, &content->spans,
				 content->span_numbers) &&
		 pauses_summarise(&first->pauses, bytes / BYTES_PER_PAUSE, &content->pauses)));
}

/* 1, 2, 10, 20, 100 and so on, which divide the heat map's cells; in the end, no times. */
static void coarsen(struct page_content *content)
{
	int64_t first_digit = content->step_ms;

	while (first_digit >= 10)
		first_digit /= 10;
	content->step_ms *= content->step_ms > INT32_MAX ? 0 : first_digit == 1 ? 2 : 5;
}

bool page_content_choose(struct page_content *content, size_t bytes)
{
	const struct profile *first = content->sides->profiles[0];
	size_t most_entries = MAX(bytes / BYTES_PER_ENTRY, FEWEST_ENTRIES);
	int64_t coarse_ms = first->info.duration_ns / (int64_t)MILLISECOND / FEWEST_STEPS;
	enum outcome outcome;

	if (!content->span_numbers) {
		content->span_numbers =
			calloc((size_t)first->spans.ids.count + 1, sizeof(uint32_t));
		/* The two sides of a diff share no time. */
		content->step_ms = first->times.count && diff_side_count(content->sides) == 1;
	}
	if (!content->span_numbers || !choose_tables(content, bytes))
		return false;
	while ((outcome = add_entries(content, most_entries)) == TOO_MANY) {
		if (content->step_ms && content->step_ms < MAX(coarse_ms, 100)) {
			coarsen(content);
		} else if (!content->pools) {
			content->pools = true;
			if (!choose_labels(content, bytes))
				return false;
		} else {
			coarsen(content);
			bytes /= 3;
			if (!choose_tables(content, bytes))
				return false;
		}
	}
	return outcome == FITS;
}

void page_content_clear(struct page_content *content)
{
	page_tree_clear(&content->tree);
	page_labels_clear(&content->labels);
	spans_clear(&content->spans);
	pauses_clear(&content->pauses);
	intern_clear(&content->entries);
	free(content->span_numbers);
	free(content->values);
}
