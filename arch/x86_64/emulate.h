/* emulate.h - finds a frame by running its code forward, on paper.
 *
 * Generated code has no unwind tables, and in a prologue, epilogue or stub its frame is whatever
 * the instructions have made of it so far. But every path from there leaves the stack in the same
 * state by the time it returns or reaches a place that the VM describes. So follow any one path,
 * tracking only what moves the stack pointer or carries a return address. Nothing is written.
 * Context: signal. */
#pragma once

#include "arch/guard.h"
#include "arch/x86_64/decode.h"
#include "arch/x86_64/registers.h"

enum {
	EMULATE_STORES = 24,
	EMULATE_BRANCHES = 48,
};

struct emulator {
	uintptr_t pc;
	uintptr_t value[X86_REGISTERS];
	uint32_t known; /* a bit for each register */
	/* Of the last EMULATE_INDIRECT: the register jumped through, or X86_NO_REGISTER. */
	enum x86_register jumped_through;
	/* What rdx last received from the stack: the pc that an exception is being thrown at. */
	uintptr_t popped_rdx;
	int32_t anchor_offset;

	struct guard *guard;
	uintptr_t first_sp;
	unsigned store_count, branch_count;
	uint32_t branches[EMULATE_BRANCHES]; /* where those end that are to be taken next time */
	struct emulated_store {
		uintptr_t address, value; /* zero is an unknown value */
	} stores[EMULATE_STORES];
};

enum emulate_event {
	EMULATE_NEXT,	  /* went on to the next instruction; calls are stepped over */
	EMULATE_ENTER,	  /* the same, after mov rbp, rsp */
	EMULATE_LEAVE,	  /* the same, after leave */
	EMULATE_ANCHOR,	  /* the same, after saving rsp in the VM's thread at `anchor_offset` */
	EMULATE_JUMP,	  /* pc is the target of a direct jump */
	EMULATE_RETURN,	  /* stopped at a ret */
	EMULATE_INDIRECT, /* stopped at a jump through a register or a pointer */
	EMULATE_TABLE,	  /* stopped at a jump through a table */
	EMULATE_STUCK,	  /* stopped at a trap, or lost the stack pointer */
};

/* `emulator` starts zeroed. Starting it again takes other branches than the last time. */
void emulate_start(struct emulator *emulator, const struct frame *frame, struct guard *guard);
enum emulate_event emulate_step(struct emulator *emulator);

/* Zero if unknown. */
static inline uintptr_t emulate_register(const struct emulator *emulator, enum x86_register name)
{
	return emulator->known >> name & 1 ? emulator->value[name] : 0;
}

static inline uintptr_t emulate_sp(const struct emulator *emulator)
{
	return emulator->value[X86_RSP];
}

static inline void emulate_assume(struct emulator *emulator, enum x86_register name,
				  uintptr_t value)
{
	emulator->value[name] = value;
	emulator->known |= UINT32_C(1) << name;
}

static inline void emulate_drop_word(struct emulator *emulator)
{
	emulator->value[X86_RSP] += sizeof(uintptr_t);
}

/* The word as it would be by now. Zero if unknown. */
uintptr_t emulate_load(struct emulator *emulator, uintptr_t address);

/* The caller of a frame that has only its return address left on the stack. */
struct frame emulate_return(struct emulator *emulator);
/* The caller of a frame whose saved rbp and return address lie just below `caller_sp`. */
struct frame emulate_caller_at(struct emulator *emulator, uintptr_t caller_sp);

/* True if a call instruction ends at the address. `*target` is zero unless the code gives it. */
bool x86_follows_call(struct guard *guard, uintptr_t address, uintptr_t *target);
