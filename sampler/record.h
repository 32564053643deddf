/* record.h - writes one sample into the rings. Context: signal. */
#pragma once

#include "sampler/shared.h"

enum {
	/* The build caps the handler's stack use at this. */
	HANDLER_STACK_BYTES = 4096
};

struct slot;

struct record {
	struct ringbuf_claim claim;
	struct trace trace;
};

/* Counts its values under [lost], and returns false. */
bool record_lose(const struct sample_header *header);

/* Claims a ring and writes all that precedes the trace. False after counting the loss. */
bool record_begin(struct record *record, const struct sample_header *header,
		  const uint64_t *labels);

/* Straight after record_begin. */
void record_add_spans(struct record *record, const uint64_t *spans, size_t words);
/* The same, for the spans that are open on the calling thread. `slot` may be NULL. */
void record_add_own_spans(struct record *record, struct slot *slot);

/* As record_begin, for the thread that the handler interrupted. */
bool record_begin_interrupted(struct record *record, const struct sample_header *header,
			      const struct tick *tick);

/* All three steps, for that thread. */
void record_interrupted(const struct sample_header *header, const struct tick *tick);

/* A record that has only its header. Does nothing more if there is no room. */
void record_bare(const struct sample_header *header);

/* Adds the interrupted stack to the trace. */
void record_walk(struct record *record, const ucontext_t *context);

void record_commit(struct record *record);
