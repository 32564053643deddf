/* safepoints.h - notes each operation of HotSpot's VM thread, with the VM's counts around it.
 *
 * The counters that jstat reads hold only sums. But the VM thread formats a line for its crash log
 * before each operation and after it, so a hook on libjvm's vsnprintf can read them at just those
 * moments. Nothing runs in between. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Under -XX:-UsePerfData the first five are zero. */
struct safepoint_counts {
	uint64_t count;
	uint64_t paused_ns, reaching_ns, between_ns;
	uint64_t ended;	  /* changes as each ends */
	uint64_t time_ns; /* CLOCK_MONOTONIC */
	uint64_t heap_bytes;
	uint32_t collections;
};

struct vm_operation {
	struct safepoint_counts before, after;
	char name[44], cause[44];
};

/* Context: thread, for these two. Once the VM's types are known, and once it has a heap. */
void safepoints_hook(const void *in_libjvm);
void safepoints_prepare(void);

/* Context: any. The VM thread calls it before it runs the commands of -XX:OnOutOfMemoryError. */
void safepoints_on_full_heap(void (*listener)(void));

/* For a JVM that was never prepared, and tells only of its collections. Context: thread, and then
 * the one that collects. */
void safepoints_expect_collections(void);
void safepoints_note_collection(bool has_ended);

/* Context: one thread at a time, for these three. */

/* False if there is no further one that has ended. */
bool safepoints_take(struct vm_operation *operation);
/* False unless they could be read between operations, with all of those taken. */
bool safepoints_read(struct safepoint_counts *counts);
/* NULL until there is a JVM to tell of. */
const struct safepoint_counts *safepoints_at_start(void);

/* Context: any thread, for the rest. */

/* Whether the VM has stopped its threads, or is stopping them. */
bool safepoints_is_pausing(void);
/* Whether a futex with this value is the barrier at which they stop, from JDK 13. */
bool safepoints_is_barrier(unsigned futex_value);
/* The time in all the safepoints that have ended. */
uint64_t safepoints_paused_ns(void);
