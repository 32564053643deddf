#include "walker/forecast.h"

#include "arch/hot.h"
#include "walker/hotspot/blob.h"
#include "walker/hotspot/peek.h"
#include "walker/map_cache.h"
#include "walker/method_table.h"

#include <sys/param.h>

enum {
	MAX_FRAMES = 48,
	STACK_BYTES_AHEAD = 1024,
};

/* Moves to the caller, and asks for what the frame's step will read. Returns its method if it is
 * interpreted. Nothing is checked but that the stack is climbed; pc is zero where that ends. */
static uintptr_t skim(struct guard *guard, struct frame *frame)
{
	uintptr_t sp = frame->sp, method = 0, top;

	if (range_holds(hotspot.interpreter, frame->pc)) {
		method = peek_slot(guard, frame->fp, SLOT_METHOD);
		method_table_prefetch(method, 0);
		top = frame->fp + SLOT_FRAME_TOP * sizeof(uintptr_t);
		frame->sp = MAX(top, peek_slot(guard, frame->fp, SLOT_SENDER_SP));
	} else {
		top = frame->sp += map_cache_guess_frame_size(frame->pc);
	}

	bool climbs = top > sp && frame->sp > sp && frame->sp < guard->stack_high;

	frame->pc = climbs ? peek_pc(guard, top, SLOT_PUSHED_PC) : 0;
	frame->fp = climbs ? peek_slot(guard, top, SLOT_PUSHED_FP) : 0;
	return method;
}

static bool can_skim(const struct guard *guard, const struct frame *frame)
{
	return range_holds(hotspot.code, frame->pc) &&
	       (!range_holds(hotspot.interpreter, frame->pc) ||
		(frame->fp > frame->sp && frame->fp < guard->stack_high));
}

__attribute__((noinline)) uintptr_t forecast_frames(struct walk *walk)
{
	struct guard *guard = &walk->guard;
	struct frame frame = walk->frame;
	uintptr_t methods[MAX_FRAMES], reached = frame.sp;
	const void *fetched = (void *)frame.sp;
	unsigned count = 0;

	if (frame.sp < guard->stack_low || frame.sp >= guard->stack_high)
		return 0;
	if (frame.registers) {
		blob_prefetch(frame.pc);
		hot_prefetch((void *)frame.sp, (void *)(frame.sp + STACK_BYTES_AHEAD));
		return 0;
	}
	for (unsigned frames = 0; frames < MAX_FRAMES && can_skim(guard, &frame); frames++) {
		fetched = hot_prefetch(fetched, (void *)(frame.sp + STACK_BYTES_AHEAD));
		reached = frame.sp + 1;
		methods[count] = skim(guard, &frame);
		count += methods[count] != 0;
	}
	/* Each round reads what the one before asked for, and asks for what that points to. */
	for (unsigned round = 1; round < METHOD_TABLE_PREFETCH_ROUNDS; round++)
		for (unsigned i = 0; i < count; i++)
			method_table_prefetch(methods[i], round);
	return reached;
}
