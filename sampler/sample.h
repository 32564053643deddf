/* sample.h - a ring record: this header, then its labels, then its spans, then a trace. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum sample_state {
	SAMPLE_STATE_NONE,
	SAMPLE_STATE_RUNNING,
	SAMPLE_STATE_SLEEPING,
	SAMPLE_STATE_BLOCKED, /* sleeping, until it gets a Java monitor */
	/* Records of these have neither labels nor a trace. */
	SAMPLE_STATE_STILL_SLEEPING, /* more time for the sample with the same tid and serial */
	SAMPLE_STATE_UNREACHABLE,    /* it ran, but gave no stack */
	/* Of any event. The spans from word `serial` on have ended; a word after them says when. */
	SAMPLE_STATE_SPAN_END,
};

struct sample_header {
	uint32_t tid;  /* zero for a virtual thread that is not mounted */
	uint8_t event; /* enum event */
	uint8_t state; /* enum sample_state; wall only */
	uint8_t label_words, span_words;
	uint32_t serial; /* wall: grows with each stack taken from the thread; alloc: a ticket */
	uint32_t count;	 /* intervals, objects or contentions */
	uint64_t amount; /* nanoseconds or bytes */
	int64_t time_ms; /* since the epoch; record_begin sets it */
};

enum {
	SAMPLE_HEADER_WORDS = sizeof(struct sample_header) / sizeof(uint64_t)
};

static inline const uint64_t *sample_spans(const struct sample_header *header)
{
	return (const uint64_t *)(header + 1) + header->label_words;
}

static inline bool sample_is_asleep(const struct sample_header *header)
{
	return header->state == SAMPLE_STATE_SLEEPING || header->state == SAMPLE_STATE_BLOCKED;
}
