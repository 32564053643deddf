/* spans.h - the requests that a program marks on its threads.
 *
 * A span lives in its thread's slot, and each sample takes a copy of those that are open. Only a
 * span that was sampled writes a record when it ends: the others leave no trace.
 *
 * A thread that works for a span of another thread, or of none, holds only a link to that span. A
 * sample follows the link, so it finds nothing once the span has ended. */
#pragma once

#include "platform/base/event.h"

#include <stdatomic.h>

enum {
	SPANS_WORDS = 96,
	/* With their NULs. Longer text is cut. */
	SPANS_NAME_SIZE = 128,
	SPANS_TRACE_SIZE = 64,
	/* May follow a trace id, before the id in hexadecimal that a tracer gave the span. */
	SPANS_TRACED_SPAN = 0x1f,
};

/* Set in the id of an entry that has ended. It is a hole until those after it have ended too. */
#define SPANS_ENDED (UINT64_C(1) << 63)

enum span_entry_kind {
	ENTRY_OF_SPAN,
	ENTRY_OF_LINK, /* never in a record */
	/* Only in a record. The span ended with the one around it, unless the program ends it yet.
	 */
	ENTRY_OF_DOUBT,
};

struct span_entry {
	_Atomic uint64_t id; /* grows within a slot */
	uint64_t start_ns;   /* CLOCK_MONOTONIC */
	uint8_t words;	     /* of the whole entry */
	uint8_t kind;
	char text[]; /* its name and its trace id, each ending in a NUL */
};

/* Entries end to end. In a copy and in a ring record the outermost is first; in a slot the order is
 * that of the ids. */
struct spans_open {
	_Atomic size_t count; /* of words */
	uint64_t words[SPANS_WORDS];
};

/* What work takes along to another thread. `outermost` stands in once `innermost` has ended. */
struct spans_context {
	uint64_t innermost, outermost;
};

#define spans_for_each(entry, start, count)                                                        \
	for (struct span_entry * (entry) = (struct span_entry *)(start);                           \
	     (const uint64_t *)(entry) < (start) + (count);                                        \
	     (entry) =                                                                             \
		     (struct span_entry *)((uint64_t *)(entry) + ((entry)->words ?: SPANS_WORDS)))

/* Context: thread, for these five. `thread` is the caller, as for labels. */

/* Returns its id, or zero if there is no room for it. `trace_id` may be NULL. */
uint64_t spans_begin(uint64_t thread, const char *name, const char *trace_id);
/* Puts the caller in that context, and out of its own spans, until the returned id is ended. */
uint64_t spans_enter(uint64_t thread, struct spans_context context);
/* On its own thread this ends those inside it too, but not those that only overlap it. An id that
 * has been ended is ignored. */
void spans_end(uint64_t thread, uint64_t id);
/* Zeroes if the caller is in no span. */
struct spans_context spans_context_of(uint64_t thread);
/* If `id` is all that the caller has open, an id for spans_slot_if_outermost. Otherwise zero. */
uint64_t spans_if_last(uint64_t thread, uint64_t id);

/* Context: any. The number of its slot if no span is around it, or else zero. */
uint32_t spans_slot_if_outermost(uint64_t id);

struct slot;

/* Context: signal, for these two. */
bool spans_is_open(uint64_t id);
/* Copies the spans that the slot's thread is in, and has each write a record for the event when it
 * ends. Returns how many words that took: none if the spans are being changed. */
size_t spans_sample(struct slot *slot, enum event event, uint64_t words[SPANS_WORDS]);

/* Context: any thread. Whether it has spans, and other threads have ended them all. */
bool spans_ended_elsewhere(const struct slot *slot);
/* Context: any thread. Changes whenever one begins or ends, and is zero while none is open. */
uint64_t spans_print(const struct slot *slot);
/* Context: any thread. As spans_sample. False if it gave none. */
bool spans_copy(struct slot *slot, enum event event, struct spans_open *copy);
