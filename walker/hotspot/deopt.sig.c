/* While the VM swaps a compiled frame for interpreted ones the stack holds neither, but the
 * thread holds an array that describes them, and their caller. */
#include "walker/hotspot/blob.h"
#include "walker/hotspot/peek.h"
#include "walker/hotspot/steps.h"

enum {
	MAX_INLINED = 1024
};

/* The VM's `frame` starts with sp and pc, and has the unextended sp after fp. */
static struct frame read_vm_frame(struct guard *guard, uintptr_t address)
{
	uintptr_t fp_at = address + hotspot.deopt.frame_fp;

	return (struct frame){ .pc = peek_pc(guard, address, 1),
			       .sp = peek_slot(guard, fp_at, 1),
			       .fp = peek(guard, fp_at) };
}

void step_deoptimizing(struct walk *walk, struct found *found)
{
	struct guard *guard = &walk->guard;
	uintptr_t array = walk->deopt_array;
	uint32_t count = peek_u32(guard, array + hotspot.deopt.count);
	unsigned reported = walk->deopt_reported++;

	walk->anchor.sp = 0;
	if (count == 0 || count > MAX_INLINED) {
		walk_break(walk, MARK_DEOPTIMIZING);
	} else if (reported == 0) {
		*found = (struct found){ .kind = FOUND_STUB,
					 .blob = blob_find(guard, walk->frame.pc),
					 .pc = walk->frame.pc };
	} else if (reported <= count) {
		uintptr_t element = array + hotspot.deopt.elements +
				    (uintptr_t)(reported - 1) * hotspot.deopt.element_size;

		*found = (struct found){ .kind = FOUND_INTERPRETED,
					 .method = peek(guard, element + hotspot.deopt.method),
					 .bci = (int)peek_u32(guard, element + hotspot.deopt.bci) };
	} else {
		/* The stack pointer may be anywhere by now. */
		walk->frame.sp = 0;
		walk->deopt_array = 0;
		walk_move(walk, read_vm_frame(guard, array + hotspot.deopt.caller),
			  ARRIVED_FROM_JAVA, MARK_DEOPTIMIZING);
	}
}
