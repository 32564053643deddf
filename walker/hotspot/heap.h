/* heap.h - reads Java objects with no help from the collector. Context: signal.
 *
 * A thread that runs Java code holds off any pause that moves objects; one in native code does not.
 * So take heap_epoch before reading, and believe what was read only if heap_unmoved says so. */
#pragma once

#include "platform/arch/guard.h"
#include "walker/trace.h"

/* In place of an object that a concurrent collector may move at any moment. */
#define HEAP_STALE ((uintptr_t)1)

uint64_t heap_epoch(void);
bool heap_unmoved(uint64_t epoch);

/* A reference held outside the heap, as the VM's handles hold them. */
uintptr_t heap_root(struct guard *guard, uintptr_t slot);
uintptr_t heap_field(struct guard *guard, uintptr_t object, int offset);

/* For those who cannot do without such an object. */
struct heap_object {
	uintptr_t address;
	uintptr_t unsettled; /* the reference to it, if it is about to move */
};

struct heap_object heap_pursue_root(struct guard *guard, uintptr_t slot);
struct heap_object heap_pursue_field(struct guard *guard, struct heap_object holder, int offset);
/* Believe what was read from the object only if this then says so. */
bool heap_has_stayed(struct guard *guard, struct heap_object object);

/* Appends a TRACE_THREAD_NAME item with the name of a java.lang.Thread, if it has one. */
bool heap_copy_thread_name(struct guard *guard, uintptr_t thread, bool is_virtual,
			   struct trace *trace);

/* The java.lang.Thread of a VM thread: its own, or else the virtual thread that it carries. */
uintptr_t heap_thread_slot(struct guard *guard, uintptr_t thread, bool mounted);

static inline uintptr_t heap_thread_object(struct guard *guard, uintptr_t thread, bool mounted)
{
	return heap_root(guard, heap_thread_slot(guard, thread, mounted));
}
