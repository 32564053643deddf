/* body.h - a compiled method's metadata, which OpenJ9 calls its J9JITExceptionTable.
 * Context: signal. */
#pragma once

#include "platform/arch/guard.h"

/* The JIT's table for the code cache that holds the pc, or zero. */
uintptr_t body_cache_of(struct guard *guard, uintptr_t pc);
/* Zero if the pc is in no compiled method. The JIT may be changing the tables meanwhile. */
uintptr_t body_find(struct guard *guard, uintptr_t pc);

/* Bytes from a whole frame's sp to its return address. */
uintptr_t body_frame_size(struct guard *guard, uintptr_t body);

/* Tells that pc of this body from the same address in any later one. Never zero. */
uint32_t body_stamp(struct guard *guard, uintptr_t body, uintptr_t pc);

/* A position is the JIT's TR_ByteCodeInfo: an inlined call, or none, and a bytecode in that method.
 * It is never zero. */
struct body_position {
	uint32_t position;
	bool is_partial; /* it may be in further inlined methods, which cannot be told */
};

/* Exact for a return address. Any other pc has the frames that the maps on both sides share. */
struct body_position body_position_at(struct guard *guard, uintptr_t body, uintptr_t pc,
				      bool is_return_address);

struct body_scope {
	uintptr_t method; /* zero if its class has been unloaded */
	int bci;
	uint32_t parent; /* a position; zero for the compiled method itself */
};

/* False if the metadata is not sound. */
bool body_scope_at(struct guard *guard, uintptr_t body, uint32_t position,
		   struct body_scope *scope);
