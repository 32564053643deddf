/* label_table.h - where labels are kept. It is static, so that setting one never allocates, and
 * only the pages in use cost memory. */
#pragma once

#include "os/thread_word.h"
#include "sampler/labels.h"
#include "sampler/shared.h"

enum {
	LABEL_BUCKETS = 8192,
	LABEL_WAYS = 16,
};

struct label_slot {
	/* The owner's new labels, on its stack, while it copies them to `labels`. */
	alignas(ARCH_CACHE_LINE) const struct labels *_Atomic staged;
	_Atomic uint32_t version; /* odd meanwhile */
	_Atomic uint64_t *claim;  /* its entry in `owners` */
	struct labels labels;
};

extern struct label_table {
	_Atomic bool has_virtual_threads;
	struct thread_word own; /* a platform thread's slot */
	alignas(ARCH_CACHE_LINE) _Atomic uint64_t owners[LABEL_BUCKETS][LABEL_WAYS];
	/* Way first: while few threads have labels, they all use the pages of the first. */
	struct label_slot slots[LABEL_WAYS][LABEL_BUCKETS];
} label_table;

/* Context: signal. */
struct label_slot *label_table_find(uint64_t owner);
