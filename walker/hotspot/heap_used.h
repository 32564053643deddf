/* heap_used.h - how much of the Java heap is in use, by the collector's own counts. */
#pragma once

#include "platform/arch/guard.h"

enum {
	HEAP_USED_TERMS = 16
};

/* The addresses of variables. Each term is the first less the second, which may be zero. */
struct heap_used {
	unsigned count;
	struct heap_used_term {
		uintptr_t top, bottom;
	} terms[HEAP_USED_TERMS];
};

/* Context: thread, after hotspot_read_heap. It has no terms for a collector that is not known. */
void heap_used_find(struct heap_used *used);

/* Context: any. In bytes. G1 leaves out the regions that are being filled. */
uint64_t heap_used_read(struct guard *guard, const struct heap_used *used);
