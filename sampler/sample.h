/* sample.h - a ring record: this header, then its labels, then its spans, then a trace. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum sample_state {
	SAMPLE_STATE_NONE,
	SAMPLE_STATE_RUNNING,
	SAMPLE_STATE_SLEEPING,
	SAMPLE_STATE_BLOCKED, /* sleeping, until it gets a Java monitor */
	/* What the thread with the hold `hold` is doing. `serial` is the hold that it waits for. */
	SAMPLE_STATE_HOLDER,
	/* The rest have no trace, and only the first has labels and spans. */
	SAMPLE_STATE_QUEUED, /* for a CPU; its stack comes with the sample of its tid and serial */
	SAMPLE_STATE_STILL_SLEEPING, /* more time for the sample with the same tid and serial */
	SAMPLE_STATE_WOKEN,	     /* the last `hold` intervals of that were a wait for a CPU */
	SAMPLE_STATE_STILL_HOLDER,
	SAMPLE_STATE_UNREACHABLE, /* it ran, but gave no stack */
	SAMPLE_STATE_THROTTLED,	  /* a struct throttling follows */
	/* Of any event. The spans from word `serial` on have ended; a word after them says when. */
	SAMPLE_STATE_SPAN_END,
};

/* Of wall records. */
enum sample_flag {
	SAMPLE_FOR_LOCK = 1 << 0,
	SAMPLE_FOR_CPU = 1 << 1,
	SAMPLE_IN_PAUSE = 1 << 2,    /* the JVM was at a safepoint */
	SAMPLE_IN_VM = 1 << 3,	     /* it sleeps in the JVM, for no Java object */
	SAMPLE_AT_BARRIER = 1 << 4,  /* and does so for the safepoint */
	SAMPLE_WAS_QUEUED = 1 << 5,  /* other records wait for its stack */
	SAMPLE_PROVISIONAL = 1 << 6, /* a holder that runs, and has yet to give its stack */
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
	uint32_t flags;	 /* enum sample_flag */
	uint32_t hold;	 /* as holds_want numbers them; zero for none */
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
