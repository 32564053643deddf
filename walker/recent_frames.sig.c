#include "walker/recent_frames.h"

#include "arch/hot.h"
#include "walker/hotspot/layout.h"
#include "walker/method_table.h"

#include <string.h>

/* The old methods of a redefined class are freed some time after a collection. */
static bool epochs_cover_every_free(void)
{
	return hotspot.heap.counts_every_marking && hotspot.heap.may_redefine &&
	       !*hotspot.heap.may_redefine;
}

EVERY_SAMPLE struct recent_frames *recent_frames_renew(struct recent_frames *recent,
						       uint64_t heap_epoch)
{
	/* Pairs with method_table_remove: what it has counted is no longer found. */
	uint64_t removals = atomic_load_explicit(&method_table_removals, memory_order_acquire);

	if (!recent || heap_epoch == HEAP_COLLECTING || !epochs_cover_every_free())
		return NULL;
	hot_prefetch(recent, recent + 1);
	if (recent->heap_epoch != heap_epoch || recent->method_removals != removals) {
		memset(recent->frames, 0, sizeof(recent->frames));
		recent->heap_epoch = heap_epoch;
		recent->method_removals = removals;
	}
	return recent;
}
