/* generated.h - code that a runtime other than the JVM has generated, or that has no rules.
 *
 * The handler cannot tell whether such code keeps a frame pointer. So it takes the step, and notes
 * what that rests on. The consumer cuts the stack there unless
 * the step is sure. */
#pragma once

#include "walker/native.h"

enum generated_evidence {
	GENERATED_NO_STEP,
	GENERATED_BY_INSTRUCTIONS, /* followed to a return */
	GENERATED_BY_TOP_OF_STACK, /* which holds a return address */
	GENERATED_BY_FRAME_POINTER,
};

enum {
	GENERATED_MAX_WORDS = 32
};

/* It follows a TRACE_GENERATED word, whose payload counts its words. */
struct generated_note {
	uintptr_t pc; /* inside the call, for a caller */
	uintptr_t caller_pc;
	uint8_t evidence;
	bool is_in_file; /* of ELF, so that the frame is in the trace already */
	bool is_whole;
	uint32_t word_count;
	uintptr_t words[]; /* from its sp up to its frame pointer, or the first of them */
};

/* Context: signal. Turns `frame` into its caller, or leaves it alone and returns false. */
bool generated_step(struct native_cursor *cursor, struct frame *frame, bool is_in_file,
		    struct trace *trace);
