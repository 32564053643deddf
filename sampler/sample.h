/* sample.h - a ring record: this header, then `label_words` of labels, then a trace. */
#pragma once

#include <stdint.h>

enum sample_state {
	SAMPLE_STATE_NONE,
	SAMPLE_STATE_RUNNING,
	SAMPLE_STATE_SLEEPING,
};

struct sample_header {
	uint32_t tid;
	uint8_t event; /* enum event */
	uint8_t state; /* enum sample_state; wall only */
	uint16_t label_words;
	uint64_t count;	 /* intervals, objects or contentions */
	uint64_t amount; /* nanoseconds or bytes */
};

enum {
	SAMPLE_HEADER_WORDS = sizeof(struct sample_header) / sizeof(uint64_t)
};
