/* steps.h - one step for each kind of frame in HotSpot's code. Context: signal. */
#pragma once

#include "walker/hotspot/jumps.h"

/* A chunk's frames end within this many bytes of its bottom. walk.chunk_bottom allows for it. */
enum {
	CHUNK_SLACK = 16
};

/* False on a miss in the map cache. */
bool step_cached(struct walk *walk, struct found *found, unsigned limit);
void step_compiled(struct walk *walk, uintptr_t nmethod, struct found *found);
void step_native_method(struct walk *walk, uintptr_t nmethod, struct found *found);
void step_interpreted(struct walk *walk, struct found *found);
void step_stub(struct walk *walk, uintptr_t blob, struct found *found);
/* The call stub, through which the VM and JNI call Java. */
void step_entry(struct walk *walk, struct found *found);
void step_deoptimizing(struct walk *walk, struct found *found);

/* At the bottom of a continuation's frames on the stack: goes on to those that are frozen in the
 * heap, if asked to, and then to whoever ran the continuation. */
void continuation_enter(struct walk *walk, bool with_frozen, struct found *found);
/* True for Continuation.enterSpecial, whose frame holds the continuation. */
bool continuation_is_entry(struct guard *guard, uintptr_t blob);
/* Leaves a chunk that the last step ran out of. */
/* Begins a walk at the top of a virtual thread, to which a global reference has this slot. */
void continuation_open_unmounted(struct walk *walk, uintptr_t slot);
void continuation_next_chunk(struct walk *walk, struct found *found);

/* Steps out of a whole frame of a known size. */
void step_over_frame(struct walk *walk, uintptr_t size, enum arrival arrival);

/* Runs generated code to where it gives up its frame. False if it never does within its blob. */
bool stub_find_caller(struct walk *walk, uintptr_t blob, struct frame *caller);
bool stub_is_return_address(struct guard *guard, uintptr_t pc);
/* Gives `caller` the sp that jumps_sender_sp has, if that is near its own. */
void stub_take_sender_sp(const struct emulator *emulator, struct frame *caller);
