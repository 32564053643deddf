/* content.h - what a page holds of its profiles: as much as its size allows. Context: thread.
 */
#pragma once

#include "formats/page/labels.h"
#include "formats/page/tree.h"

/* Values that share all of these. A key of an intern table, so it has no padding. */
struct page_entry {
	int64_t time_ms; /* -1 if they have none */
	uint32_t source; /* as for page_labels_source */
	uint32_t node, labels, span;
};

/* Zero it, and set `sides` and tree.frames. */
struct page_content {
	const struct diff *sides;
	struct page_tree tree;
	struct page_labels labels;
	struct spans spans;
	struct pauses pauses;
	uint32_t *span_numbers; /* by those of the profile */
	struct intern entries;
	int64_t *values; /* one for each sample type, by entry - 1 */
	size_t value_capacity;
	int64_t step_ms; /* times are rounded down to this; zero if there are none */
	bool pools;
};

/* Aims at a page of about `bytes`, and may be called again with fewer. False when out of memory. */
bool page_content_choose(struct page_content *content, size_t bytes);
void page_content_clear(struct page_content *content);

static inline const struct page_entry *page_content_entry(const struct page_content *content,
							  uint32_t id)
{
	return intern_key(&content->entries, id);
}
