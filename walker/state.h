/* state.h - the private state of one walk, and the step that every kind of walk shares.
 *
 * An initialiser copies what the walk needs from the thread. From then on there is no thread: a
 * step sees this state, the stack, and tables that it only looks things up in. Context: signal. */
#pragma once

#include "walker/hotspot/heap.h"
#include "walker/java_trace.h"
#include "walker/native.h"
#include "walker/openj9/state.h"
#include "walker/recent_frames.h"
#include "walker/walk.h"

/* Where the VM says the last Java frame is. It has none while sp is zero. */
struct anchor {
	uintptr_t sp, pc, fp;
};

enum arrival {
	/* Interrupted, or calling a stub or native code: the frame may be half built. */
	ARRIVED_UNSURE,
	ARRIVED_FROM_JAVA, /* calling a Java method, so it is whole */
	ARRIVED_BY_ANCHOR, /* whole, on the VM's word */
};

struct walk {
	struct frame frame;		   /* the next to report */
	const saved_register *interrupted; /* the first frame's registers, if it has any */
	enum arrival arrival;
	bool has_java;	 /* the VM's code is known */
	bool is_of_copy; /* of a stack: see guard_copies */
	bool ended;
	enum trace_mark gap; /* frames are missing after the one just reported */

	struct anchor anchor, first_anchor;
	/* Frames that the VM has lifted off the stack to deoptimise them. */
	uintptr_t deopt_array;
	unsigned deopt_reported;
	/* The heap chunk that `frame` is in, if any, and the continuation entry below it. */
	struct heap_object chunk;
	uintptr_t chunk_bottom, entry_fp;
	uintptr_t innermost_entry; /* as the thread has it */
	uint64_t heap_epoch;
	struct heap_object mounted; /* the next continuation; read only under ZGC */
	bool in_virtual_thread;
	uintptr_t scanned_to; /* by the forecast */

	struct openj9_walk openj9;

	struct guard guard;
	struct native_cursor native;
	struct recent_frames
		*recent;     /* NULL unless it is of the calling thread, and may use them */
	struct trace *trace; /* NULL: record nothing, and bypass the map cache */
};

enum found_kind {
	FOUND_NOTHING,
	FOUND_NATIVE,	/* pc; native_step has recorded it */
	FOUND_SITE,	/* site */
	FOUND_COMPILED, /* blob, and scope unless zero; pc and site_kind, or nothing is inlined */
	FOUND_BODY,	/* of OpenJ9: blob is its metadata; pc and site_kind */
	FOUND_INTERPRETED, /* method and bci; bcp if the frame is whole */
	FOUND_RECENT,	   /* an interpreted frame: method_id and bci */
	FOUND_STUB,	   /* blob and pc */
	FOUND_CARRIER,	   /* the end of a virtual thread */
};

struct found {
	enum found_kind kind;
	enum site_kind site_kind;
	uint32_t site, scope, method_id;
	uint32_t repeats; /* how many more frames just like it were passed */
	int bci;
	uintptr_t pc, blob, method, bcp;
};

/* Initialisers. Each returns the VM's thread, or zero, for the caller's own use. */
uintptr_t walk_start_interrupted(struct walk *walk, const ucontext_t *context, struct trace *trace);
uintptr_t walk_start_caller(struct walk *walk, struct trace *trace);
uintptr_t walk_start_from(struct walk *walk, const struct frame *frame, const sigset_t *blocked,
			  struct trace *trace);
void walk_start_copy(struct walk *walk, const saved_register *registers,
		     struct guard_copies *copies, struct trace *trace);
void walk_start_sleeper(struct walk *walk, const struct sleeper *sleeper, struct trace *trace);
void walk_start_waiter(struct walk *walk, const struct sleeper *sleeper, const struct frame *frame,
		       struct trace *trace);
void walk_start_unmounted(struct walk *walk, uintptr_t slot, struct guard_copies *copies,
			  struct trace *trace);
/* As the first two, by whether there is a context, for whoever holds no ring claim and has these
 * signals blocked. The walk then records nothing and uses no table. */
uintptr_t walk_start_unclaimed(struct walk *walk, const ucontext_t *context,
			       const sigset_t *blocked);

/* Reports a frame and moves to its caller, passing at most `limit` frames. Call it until `ended`,
 * and take `gap` after each call. */
void walk_step(struct walk *walk, struct found *found, unsigned limit);

/* For the steps of each kind of frame. */

/* Frames are missing here. The walk resumes at the anchor if there is one ahead, or else ends. */
void walk_break(struct walk *walk, enum trace_mark why);
/* Breaks with `why` unless the caller lies further up the stack. */
void walk_move(struct walk *walk, struct frame caller, enum arrival arrival, enum trace_mark why);
void walk_move_to_anchor(struct walk *walk);
struct anchor walk_read_anchor(struct guard *guard, uintptr_t address);
