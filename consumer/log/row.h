/* row.h - one row of the log. Its ids are those of a dictionary, and zero means none. */
#pragma once

#include "platform/base/event.h"

#include <stdint.h>

/* What a foreign row's labels begin with. */
#define LABEL_PROCESS "process"
#define LABEL_PID "pid"

/* Journals hold these numbers. */
enum row_kind {
	ROW_SAMPLE,
	ROW_SPAN_END, /* the amount is the span's duration */
	/* These two tell how things stand, and may be read twice. */
	ROW_CHECKPOINT, /* in place of a stack, a header; the amount is the period */
	ROW_LEVEL,	/* objects and bytes in use at the checkpoint before it */
	ROW_PAUSE,	/* it has only labels, which are the fields of a struct pause */
	ROW_KINDS,
};

enum {
	ROW_MAX_LENGTH_MS = (1 << 14) - 1,
	ROW_STEP_MS = 25, /* between the parts of a length that has no count to spread */
	ROW_TIME_BITS = 42,
};

struct row {
	/* Since the epoch. With a length, the count is spread evenly from that much earlier. A
	 * count of one at most stays at the end, and the amount is spread. */
	uint64_t time_ms : ROW_TIME_BITS, length_ms : 14, event : 4, kind : 3;
	uint64_t is_foreign : 1; /* it is of another process of the tree */
	uint64_t amount;	 /* nanoseconds or bytes */
	uint32_t count;		 /* intervals, objects or contentions */
	uint32_t stack, labels, span;
};

_Static_assert(EVENT_COUNT <= 1 << 4 && sizeof(struct row) == 32, "a row holds its event");

static inline bool row_kind_has_stack(enum row_kind kind)
{
	return kind != ROW_SPAN_END && kind != ROW_PAUSE;
}
