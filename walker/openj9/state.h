/* state.h - what a walk on OpenJ9 keeps, beside what every walk does. Context: signal.
 *
 * Java frames are on a stack of their own. The machine's stack has the VM's C frames, and one frame
 * of assembly for each time that C has called into Java. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* A Java stack's roots, from a thread, a continuation or the frame before. */
struct openj9_anchor {
	uintptr_t sp, pc, literals, arg0;
	uintptr_t j2i_frame, decompilations;
	uintptr_t i2j_state; /* its address */
	uintptr_t stack_low, stack_high;
};

enum openj9_place {
	OPENJ9_NOWHERE,	    /* it is no thread of OpenJ9's */
	OPENJ9_IN_NATIVE,   /* the walk's frame is on the machine's stack */
	OPENJ9_IN_GLUE,	    /* it is on the Java stack, but of no Java method */
	OPENJ9_IN_COMPILED, /* it is a compiled method's */
	OPENJ9_AT_ANCHOR,   /* the anchor is an interpreted or special frame */
};

struct openj9_walk {
	struct openj9_anchor anchor;
	/* Of the entry into Java whose frames come next: its frame of assembly, and the
	 * J9VMEntryLocalStorage of the entry before. The first is zero if no Java frame is left. */
	uintptr_t machine_sp, older_els;
	uintptr_t thread;
	uintptr_t loop;	   /* the interpreter's object, if the walk has come through its loop */
	uintptr_t carrier; /* the continuation that holds its roots, while a virtual thread is
			      mounted */
	uintptr_t pc_slot; /* where the compiled frame's pc was found */
	uintptr_t jit_return,
		exit_return; /* of the last helper, and the last exit of the interpreter */
	uint8_t place;	     /* enum openj9_place */
	/* The anchor is the thread's own, which the VM brings up to date only before it needs it.
	 */
	bool may_be_stale;
	bool is_entering;  /* C has begun a call into Java, or not quite ended one */
	bool has_returned; /* the interpreter was last entered by a return from compiled code */
	bool has_thrown;   /* or by a throw there */
	bool is_in_native_call; /* compiled code has called a native method through the interpreter
				 */
};
