/* own_sample.h - a sample that a host thread takes of itself, outside any handler. */
#pragma once

#include "sampler/labels.h"
#include "sampler/sample.h"
#include "walker/walk.h"

enum {
	OWN_SAMPLE_MAX_SIGNATURE = 510,
	OWN_SAMPLE_LABEL_WORDS = (LABELS_SIZE + OWN_SAMPLE_MAX_SIGNATURE + 2) / sizeof(uint64_t),
};

/* Returns how many words it filled. A class, which becomes the leaf frame, travels as the value of
 * a label with no key. Its signature is as a JVM gives them. Either may be NULL. */
uint8_t own_sample_labels(uint64_t words[OWN_SAMPLE_LABEL_WORDS], const char *signature,
			  const struct labels *labels);

/* Records the stack from `frame` up, under the thread, event and values in `header`. It
 * neither locks nor allocates. False if counted as lost. */
bool own_sample_record(struct sample_header header, const char *signature,
		       const struct frame *frame);
