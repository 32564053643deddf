/* label_table.h - where labels are kept. The first slots are static, so that setting a label makes
 * no system call until hundreds of threads have them. */
#pragma once

#include "os/thread_word.h"
#include "sampler/labels.h"
#include "sampler/shared.h"

enum {
	LABEL_BUCKETS = 8192,
	LABEL_WAYS = 16,
	LABEL_CHUNK = 512, /* slots */
	LABEL_CHUNKS = LABEL_BUCKETS * LABEL_WAYS / LABEL_CHUNK,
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
	struct thread_word own; /* the number of a platform thread's slot */
	_Atomic uint32_t slot_count;
	struct label_slot *_Atomic chunks[LABEL_CHUNKS];
	alignas(ARCH_CACHE_LINE) _Atomic uint64_t owners[LABEL_BUCKETS][LABEL_WAYS];
	/* An entry gets a slot, counting from 1, when it is first claimed, and keeps it. */
	_Atomic uint32_t slot_numbers[LABEL_BUCKETS][LABEL_WAYS];
	struct label_slot first_chunk[LABEL_CHUNK];
} label_table;

/* Context: signal, for these two. NULL if there is none. */
struct label_slot *label_table_slot(uintptr_t number);
struct label_slot *label_table_find(uint64_t owner);
