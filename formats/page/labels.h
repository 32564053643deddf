/* labels.h - the label sets of a page, with a limit on their different labels. Past it the
 * rarest are left off, or if they name a thread, name its pool. Context: thread. */
#pragma once

#include "formats/comparison.h"

enum {
	/* A diff's sides, then what they were before --focus. */
	PAGE_LABELS_SOURCES = 2 * DIFF_SIDES
};

/* Starts zeroed. */
struct page_labels {
	struct intern labels;			/* a key and a value, each ending in a NUL */
	struct intern sets;			/* of those; set 0 is empty */
	uint32_t *set_ids[PAGE_LABELS_SOURCES]; /* by a profile's label set */
	bool is_cut;
};

/* With `pools`, no thread keeps its own name. False when out of memory. */
bool page_labels_build(struct page_labels *labels, const struct diff *sides, size_t most,
		       bool pools);
void page_labels_clear(struct page_labels *labels);

/* NULL if there is none. */
static inline const struct profile *page_labels_source(const struct diff *sides, size_t source)
{
	return source < DIFF_SIDES ? sides->profiles[source]
				   : sides->unfocused[source - DIFF_SIDES];
}
