/* spans.h - the requests that a program marked, and that hold samples. Context: as for the profile.
 *
 * Each occurrence of a sample may name its innermost span. A span's samples and its end may be in
 * different profiles: merging those unites them by the span's id. */
#pragma once

#include "platform/base/intern.h"

#include <stdbool.h>

struct profile;

/* The name of a stand-in for a span that may have ended. Its id is the complement of that span's,
 * and it ends only if that span had not. */
#define SPANS_DOUBT "[a span that may have ended]"

/* In the order in which one replaces another. */
enum span_state {
	SPAN_OPEN, /* its duration reaches to its last sample */
	SPAN_ENDED,
	SPAN_SUMMARY, /* stands for many of one name and parent, and has the longest's duration */
};

struct marked_span {
	uint64_t id;
	int64_t start_ns, duration_ns; /* the start is since the epoch */
	uint32_t name, trace_id;       /* in `texts` */
	uint32_t parent;	       /* a span with a lower number, or 0 */
	enum span_state state;
};

/* A zeroed one is empty. Spans are numbered from 1, as their ids are. */
struct spans {
	struct intern ids, texts;
	struct marked_span *all;
	size_t capacity;
};

static inline const struct marked_span *spans_at(const struct spans *spans, uint32_t number)
{
	return &spans->all[number - 1];
}

static inline const char *spans_text(const struct spans *spans, uint32_t text)
{
	return text ? intern_key(&spans->texts, text) : "";
}

/* Returns the span's number, or 0 when out of memory. If its id is known, that span learns how long
 * it lasted. The texts are repaired as a profile's are, and replace those in `span`. */
uint32_t spans_add(struct spans *spans, struct marked_span span, const char *name,
		   const char *trace_id);

/* As spans_add, for a span of `from`. `numbers` has the number of its parent's copy. */
uint32_t spans_add_copy(struct spans *into, const struct spans *from, uint32_t number,
			const uint32_t *numbers);
/* Copies the spans that are marked in `numbers`, and their parents, and leaves their new numbers
 * there. False when out of memory. */
bool spans_merge(struct spans *into, const struct spans *from, uint32_t *numbers);
bool spans_merge_all(struct spans *into, const struct spans *from);
/* Only tells the spans that `into` has what `from` knows of their ends. */
void spans_update(struct spans *into, const struct spans *from);

/* Fills `into` with the `most` slowest spans, and summaries of the rest. `numbers` gets each span's
 * new number. With `may_go_on`, an open span counts as slowest. False when out of memory. */
bool spans_summarise(const struct spans *from, size_t most, bool may_go_on, struct spans *into,
		     uint32_t *numbers);

/* Moves `others` into the profile, in place of its spans. `numbers` has each one's new number. */
void spans_replace(struct profile *profile, struct spans *others, const uint32_t *numbers);
/* Gives the samples of each SPANS_DOUBT to its span, or else to its parent. This renumbers them. */
void spans_settle_doubts(struct profile *profile);
/* Keeps a profile's spans within its limit. This renumbers them. */
void spans_tidy(struct profile *profile);

size_t spans_memory(const struct spans *spans);
void spans_clear(struct spans *spans);
