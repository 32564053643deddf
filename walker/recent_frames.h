/* recent_frames.h - the interpreted frames of recent walks, by their bytecode's address.
 * Context: signal, holding the claim of the ring that keeps them.
 *
 * The outer frames of a stack seldom run, so they stay interpreted, and every walk meets them
 * again. Checking one against the VM takes five to nine cache misses. But only a safepoint can find
 * a method dead, whether it is unloaded or redefined. So for one that was on a stack after the
 * last safepoint, and until the next, the same address is provably the same bytecode. */
#pragma once

#include "platform/arch/guard.h"

enum {
	RECENT_FRAMES_BITS = 7
};

struct recent_frame {
	uintptr_t bcp; /* zero: free */
	uint32_t method_id;
	uint16_t bci, method_tag;
};

/* A zeroed one is empty. */
struct recent_frames {
	uint64_t epoch, method_removals;
	struct recent_frame frames[1 << RECENT_FRAMES_BITS];
};

/* Before a walk of the calling thread. Forgets what may no longer hold, and returns `recent`, or
 * NULL if the walk must do without. */
struct recent_frames *recent_frames_renew(struct recent_frames *recent, struct guard *guard);

static inline struct recent_frame *recent_frames_place(struct recent_frames *recent, uintptr_t bcp)
{
	return &recent->frames[bcp * UINT64_C(0x9e3779b97f4a7c15) >> (64 - RECENT_FRAMES_BITS)];
}

/* Slots that are not those of a frame fail on this. */
static inline uint16_t recent_frames_tag(uintptr_t method)
{
	return (uint16_t)(method / sizeof(uintptr_t));
}

static inline const struct recent_frame *recent_frames_find(struct recent_frames *recent,
							    uintptr_t method, uintptr_t bcp)
{
	const struct recent_frame *frame = recent && bcp ? recent_frames_place(recent, bcp) : NULL;

	return frame && frame->bcp == bcp && frame->method_tag == recent_frames_tag(method) ? frame
											    : NULL;
}

static inline void recent_frames_add(struct recent_frames *recent, uintptr_t method, uintptr_t bcp,
				     uint32_t method_id, uint16_t bci)
{
	*recent_frames_place(recent, bcp) =
		(struct recent_frame){ bcp, method_id, bci, recent_frames_tag(method) };
}
