/* spans.h - the requests that a program marks on its threads.
 *
 * A span lives in its thread's slot, and each sample takes a copy of those that are open. Only a
 * span that was sampled writes a record when it ends: the others leave no trace. */
#pragma once

#include "platform/base/event.h"

#include <stdatomic.h>

enum {
	SPANS_WORDS = 96,
	/* With their NULs. Longer text is cut. */
	SPANS_NAME_SIZE = 128,
	SPANS_TRACE_SIZE = 64,
};

/* Set in the id of a span that another thread has ended, until its own thread takes it off. */
#define SPANS_ENDED (UINT64_C(1) << 63)

struct span_entry {
	_Atomic uint64_t id; /* grows within a slot */
	uint64_t start_ns;   /* CLOCK_MONOTONIC */
	uint8_t words;	     /* of the whole entry */
	char text[];	     /* its name and its trace id, each ending in a NUL */
};

/* As in a ring record: entries end to end, the outermost first. */
struct spans_open {
	_Atomic size_t count; /* of words */
	uint64_t words[SPANS_WORDS];
};

#define spans_for_each(entry, start, count)                                                        \
	for (struct span_entry * (entry) = (struct span_entry *)(start);                           \
	     (const uint64_t *)(entry) < (start) + (count);                                        \
	     (entry) =                                                                             \
		     (struct span_entry *)((uint64_t *)(entry) + ((entry)->words ?: SPANS_WORDS)))

/* Context: thread, for these two. `thread` is the caller, as for labels. */

/* Returns its id, or zero if there is no room for it. `trace_id` may be NULL. */
uint64_t spans_begin(uint64_t thread, const char *name, const char *trace_id);
/* On its own thread this ends those inside it too. An id that is not open is ignored. */
void spans_end(uint64_t thread, uint64_t id);

/* Context: as above. Whether it is open, and the caller's. */
bool spans_is_own(uint64_t thread, uint64_t id);
/* Context: any. The number of its slot if no span is around it, or else zero. */
uint32_t spans_slot_if_outermost(uint64_t id);

struct slot;

/* Context: signal. Has these spans of the slot write a record for the event when they end. */
void spans_note_sample(struct slot *slot, enum event event, const struct spans_open *sampled);
/* Context: any thread. Whether it has spans, and other threads have ended them all. */
bool spans_ended_elsewhere(const struct slot *slot);
/* Context: any thread. Changes whenever one begins or ends, and is zero while none is open. */
uint64_t spans_print(const struct slot *slot);
/* Context: any thread. Notes a sample too. False if they are being changed. */
bool spans_copy(struct slot *slot, enum event event, struct spans_open *copy);
