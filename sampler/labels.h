/* labels.h - the labels that a program puts on its threads. Only a thread itself changes its own.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

enum {
	LABELS_SIZE = 480,
	/* Each takes at least four bytes. */
	LABELS_MOST = LABELS_SIZE / 4,
};

/* As in a ring record: keys and values in turn, each ending in a NUL, then NULs up to a whole word.
 * No value is empty. */
struct labels {
	size_t size; /* without the padding */
	union {
		char text[LABELS_SIZE];
		uint64_t words[LABELS_SIZE / sizeof(uint64_t)];
	};
};

static inline const char *labels_next_text(const char *text)
{
	return text + strlen(text) + 1;
}

/* In place of a virtual thread's id: the calling platform thread. */
#define LABELS_OF_PLATFORM_THREAD UINT64_C(0)

/* Context: the thread in question, for these three. */

/* An empty or NULL value removes the label. Returns 0, -EINVAL for a key that is empty or ours,
 * -E2BIG if the thread's labels would not fit, or -ENOSPC if too many threads have labels. */
int labels_set(uint64_t thread, const char *key, const char *value);
/* NULL if it is not set. Valid until the labels change. */
const char *labels_get(uint64_t thread, const char *key);
void labels_clear(uint64_t thread);

struct slot;

/* Context: its owner. */
void labels_publish(struct slot *slot, const struct labels *labels);
/* Context: any thread. False if they are being changed. */
bool labels_copy(const struct slot *slot, struct labels *copy);
