/* emulate.h - finds a frame by running its code forward, on paper.
 *
 * Generated code has no unwind tables, and in a prologue, epilogue or stub its frame is whatever
 * the instructions have made of it so far. But every path from there leaves the stack in the same
 * state by the time it returns or reaches a pc that has a PcDesc. So follow any one path,
 * tracking only what moves the stack pointer or carries a return address. Nothing is written.
 * Context: signal. */
#pragma once

#include "platform/arch/guard.h"

#include ARCH_HEADER(code.h)

enum {
	EMULATE_BRANCHES = 48
};

struct emulator {
	uintptr_t pc;
	uintptr_t value[EMULATE_REGISTERS]; /* as instructions number them */
	uint32_t known;			    /* a bit for each register */
	/* Of the last EMULATE_INDIRECT: the register jumped through, or EMULATE_REGISTERS. */
	unsigned jumped_through;
	/* The pc that an exception is being thrown at, if that has come off the stack. */
	uintptr_t thrown_at;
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
	EMULATE_ENTER,	  /* the same, after setting the frame pointer from the stack pointer */
	EMULATE_LEAVE,	  /* the same, after the reverse */
	EMULATE_ANCHOR,	  /* the same, after saving sp in the VM's thread at `anchor_offset` */
	EMULATE_JUMP,	  /* pc is the target of a direct jump */
	EMULATE_RETURN,	  /* stopped at a return */
	EMULATE_INDIRECT, /* stopped at a jump through a register or a pointer */
	EMULATE_TABLE,	  /* stopped at a jump through a table */
	EMULATE_STUCK,	  /* stopped at a trap, or lost the stack pointer for good */
};

/* `emulator` starts zeroed. Starting it again takes other branches than the last time. */
void emulate_start(struct emulator *emulator, const struct frame *frame, struct guard *guard);
enum emulate_event emulate_step(struct emulator *emulator);

/* Zero if unknown. */
static inline uintptr_t emulate_register(const struct emulator *emulator, unsigned name)
{
	return name < EMULATE_REGISTERS && emulator->known >> name & 1 ? emulator->value[name] : 0;
}

static inline uintptr_t emulate_sp(const struct emulator *emulator)
{
	return emulator->value[EMULATE_SP];
}

static inline void emulate_assume(struct emulator *emulator, unsigned name, uintptr_t value)
{
	emulator->value[name] = value;
	emulator->known |= UINT32_C(1) << name;
}

/* The word as it would be by now. Zero if unknown. */
uintptr_t emulate_load(struct emulator *emulator, uintptr_t address);

/* The caller of code that has no frame, or none any more. */
struct frame emulate_return(struct emulator *emulator);
/* The caller of a frame whose saved frame pointer and return address lie just below `caller_sp`. */
struct frame emulate_caller_at(struct emulator *emulator, uintptr_t caller_sp);

/* Whether a method of OpenJ9's that starts at `start` has, at `pc`, no frame yet or none any more.
 * Only x86-64 can tell. */
bool code_has_no_openj9_frame(struct guard *guard, uintptr_t start, uintptr_t pc);

/* For each processor's emulate_step. */

void emulate_store(struct emulator *emulator, uintptr_t address, uintptr_t value);
bool emulate_is_on_stack(const struct emulator *emulator, uintptr_t address);
/* A conditional one, whose end the pc is at. */
enum emulate_event emulate_branch(struct emulator *emulator, uintptr_t target);
