#include "walker/recent_frames.h"

#include "platform/arch/hot.h"
#include "walker/hotspot/layout.h"
#include "walker/method_table.h"

#include <string.h>

/* Zero if unknown. The count serves for a wait too short for the clock. */
static uint64_t safepoint_epoch(struct guard *guard)
{
	/* Relaxed: what they point to is the VM's. */
	uintptr_t count = atomic_load_explicit(&hotspot.safepoints.count, memory_order_relaxed);
	uintptr_t wait = atomic_load_explicit(&hotspot.safepoints.wait_time, memory_order_relaxed);
	uintptr_t counted, waited;

	return guard_load(guard, count, &counted) && guard_load(guard, wait, &waited)
		       ? 1 + counted + waited
		       : 0;
}

EVERY_SAMPLE struct recent_frames *recent_frames_renew(struct recent_frames *recent,
						       struct guard *guard)
{
	/* Pairs with method_table_remove: what it has counted is no longer found. */
	uint64_t removals = atomic_load_explicit(&method_table_removals, memory_order_acquire);

	if (!recent)
		return NULL;
	hot_prefetch(recent, recent + 1);

	uint64_t epoch = safepoint_epoch(guard);

	if (!epoch)
		return NULL;
	if (recent->epoch != epoch || recent->method_removals != removals) {
		memset(recent->frames, 0, sizeof(recent->frames));
		recent->epoch = epoch;
		recent->method_removals = removals;
	}
	return recent;
}
