/* sample.h - a ring record: this header, then `label_words` of labels, then a trace. */
#pragma once

#include <stdint.h>

enum sample_state {
	SAMPLE_STATE_NONE,
	SAMPLE_STATE_RUNNING,
	SAMPLE_STATE_SLEEPING,
	/* Records of these two have neither labels nor a trace. */
	SAMPLE_STATE_STILL_SLEEPING, /* more time for the sample with the same tid and serial */
	SAMPLE_STATE_UNREACHABLE,    /* it ran, but gave no stack */
};

struct sample_header {
	uint32_t tid;  /* zero for a virtual thread that is not mounted */
	uint8_t event; /* enum event */
	uint8_t state; /* enum sample_state; wall only */
	uint16_t label_words;
	uint32_t serial; /* wall: grows with each stack taken from the thread; alloc: a ticket */
	uint32_t count;	 /* intervals, objects or contentions */
	uint64_t amount; /* nanoseconds or bytes */
	int64_t time_ms; /* since the epoch; record_begin sets it */
};

enum {
	SAMPLE_HEADER_WORDS = sizeof(struct sample_header) / sizeof(uint64_t)
};
