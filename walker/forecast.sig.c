#include "walker/forecast.h"

#include "platform/arch/hot.h"
#include "walker/hotspot/nmethod.h"
#include "walker/hotspot/peek.h"
#include "walker/map_cache.h"
#include "walker/method_table.h"

#include <sys/param.h>

enum {
	MAX_FRAMES = 48,
	MAX_SCOPES = 16,
	SCANNED_BYTES = 4096,
	SCANNED_AT_ONCE = 64, /* slots */
};

/* A frame's entry says where the next return address is, so they would come one after another.
 * Instead any word that may be one has its entry asked for. Compiled frames are aligned, so that is
 * every other word. */
EVERY_SAMPLE static void scan(struct walk *walk, uintptr_t sp)
{
	const struct address_range code = hotspot.code, interpreter = hotspot.interpreter;
	uintptr_t at = MAX(sp & -ARCH_STACK_ALIGNMENT, walk->scanned_to);
	uintptr_t end = MIN(at + SCANNED_BYTES, walk->guard.stack_high);

	if (sp < walk->guard.stack_low || at >= end || walk->guard.copies)
		return;
	walk->scanned_to = end;
	hot_prefetch((void *)at, (void *)end);
	while (at < end) {
		uintptr_t stop = MIN(end, at + (size_t)SCANNED_AT_ONCE * ARCH_STACK_ALIGNMENT);
		uint32_t keys[SCANNED_AT_ONCE];
		size_t count = 0;

		/* With no branch, which could not be predicted. */
		while (at < stop) {
			at += ARCH_STACK_ALIGNMENT;

			uintptr_t pc = arch_code_address(
				guard_try(at + SLOT_PUSHED_PC * sizeof(at)).value);

			keys[count] = map_cache_key(pc, SITE_SAFEPOINT);
			count += range_holds(code, pc) - range_holds(interpreter, pc);
		}
		map_cache_prefetch(keys, count);
	}
}

EVERY_SAMPLE void forecast_start(struct walk *walk)
{
	uintptr_t pc = walk->frame.pc;

	if (range_holds(hotspot.code, pc)) {
		blob_prefetch(pc);
		map_cache_prefetch(&(uint32_t){ map_cache_key(pc, SITE_INTERRUPTED) }, 1);
		scan(walk, walk->frame.sp);
	} else if (walk->anchor.sp) {
		blob_prefetch(walk->anchor.pc);
		scan(walk, walk->anchor.sp - sizeof(pc));
	}
}

/* Moves to the caller, and asks for what the frame's step will read. Returns its method if that
 * must be looked up. Nothing is checked but that the stack is climbed; pc is zero where that ends.
 */
static uintptr_t skim(struct walk *walk, struct frame *frame)
{
	struct guard *guard = &walk->guard;
	uintptr_t sp = frame->sp, method = 0, top;

	if (range_holds(hotspot.interpreter, frame->pc)) {
		method = peek_slot(guard, frame->fp, SLOT_METHOD);
		if (recent_frames_find(walk->recent, method,
				       peek_slot(guard, frame->fp, hotspot.bcp_slot)))
			method = 0;
		else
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

/* Each round reads what the one before asked for, and asks for what that points to. */
static void prefetch_methods(const uintptr_t *methods, unsigned count)
{
	for (unsigned round = 1; round < METHOD_TABLE_PREFETCH_ROUNDS; round++)
		for (unsigned i = 0; i < count; i++)
			method_table_prefetch(methods[i], round);
}

__attribute__((noinline)) void forecast_scopes(struct guard *guard, uintptr_t nmethod,
					       uint32_t offset)
{
	struct scope_desc scope = { .parent = offset };
	uintptr_t methods[MAX_SCOPES];
	unsigned count = 0;

	while (count < MAX_SCOPES && scope.parent &&
	       scope_desc_at(guard, nmethod, scope.parent, &scope)) {
		method_table_prefetch(scope.method, 0);
		methods[count++] = scope.method;
	}
	prefetch_methods(methods, count);
}

__attribute__((noinline)) uintptr_t forecast_frames(struct walk *walk)
{
	struct guard *guard = &walk->guard;
	struct frame frame = walk->frame;
	uintptr_t methods[MAX_FRAMES], reached = frame.sp;
	unsigned count = 0;

	if (frame.sp < guard->stack_low || frame.sp >= guard->stack_high || frame.registers)
		return 0;
	for (unsigned frames = 0; frames < MAX_FRAMES && can_skim(guard, &frame); frames++) {
		if (frame.sp >= walk->scanned_to)
			scan(walk, frame.sp);
		reached = frame.sp + 1;
		methods[count] = skim(walk, &frame);
		count += methods[count] != 0;
	}
	prefetch_methods(methods, count);
	return reached;
}
