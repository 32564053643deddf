/* frame.h - the registers that say where one physical frame is, on x86-64. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <ucontext.h>

struct frame {
	uintptr_t pc, sp, fp;
	/* Every register, for a frame that a signal interrupted: its pc is the next instruction to
	 * run. NULL for a frame that made a call: its pc is a return address. */
	const greg_t *registers;
};
