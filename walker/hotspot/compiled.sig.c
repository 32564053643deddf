/* Frames of compiled methods, and of the wrappers of native ones. */
#include "walker/hotspot/nmethod.h"
#include "walker/hotspot/peek.h"
#include "walker/hotspot/stale_scope.h"
#include "walker/hotspot/steps.h"
#include "walker/map_cache.h"
#include "walker/method_table.h"

#include <sys/param.h>

enum {
	/* With the stack pointer still for this many instructions, the frame is taken to be whole.
	 */
	QUIET_STEPS = 48,
	MAX_STEPS = 400,
	MAX_STEPS_TO_RETURN = 4000,
	/* Graal calls a frame complete this many instructions, at most, before it saves fp. */
	GRAAL_PROLOGUE_STEPS = 8,
	EPILOGUE_BYTES = 32,
};

void step_over_frame(struct walk *walk, uintptr_t size, enum arrival arrival)
{
	uintptr_t sp = walk->frame.sp + size;
	struct frame caller = { .pc = peek_pc(&walk->guard, sp, SLOT_PUSHED_PC),
				.sp = sp,
				.fp = peek_slot(&walk->guard, sp, SLOT_PUSHED_FP) };

	/* A frozen frame pointer counts words from its own slot. */
	if (walk->chunk.address) {
		caller.fp = sp + (caller.fp - 2) * sizeof(uintptr_t);
		/* The last frame's return address is not kept. */
		caller.pc += !caller.pc;
	}
	walk_move(walk, caller, arrival, MARK_BAD_STACK);
}

bool step_cached(struct walk *walk, struct found *found, unsigned limit)
{
	uintptr_t pc = walk->frame.pc;
	struct map_answer site;

	if (!walk->trace || !map_cache_find(pc, SITE_SAFEPOINT, &site))
		return false;
	*found = (struct found){ .kind = FOUND_SITE, .site = site.id };

	/* Recursion: the same return address means the same frame again. */
	uintptr_t end = walk->chunk.address ? walk->chunk_bottom : walk->guard.stack_high;
	uintptr_t sp = walk->frame.sp;
	unsigned repeats = 0;

	while (repeats + 1 < limit && sp + site.frame_size < end &&
	       peek_pc(&walk->guard, sp + site.frame_size, SLOT_PUSHED_PC) == pc) {
		sp += site.frame_size;
		repeats++;
	}
	walk->frame.sp = sp;
	found->repeats = repeats;
	step_over_frame(walk, site.frame_size, ARRIVED_FROM_JAVA);
	return true;
}

static uintptr_t original_pc(struct walk *walk, uintptr_t nmethod, uintptr_t sp)
{
	return peek(&walk->guard,
		    sp + peek_u32(&walk->guard, nmethod + hotspot.nmethod.original_pc));
}

/* A call that may reach Java or the VM, unlike one to an intrinsic or to plain C. */
static bool ends_in_safepoint_call(struct guard *guard, uintptr_t pc)
{
	uintptr_t target;

	return code_follows_direct_call(guard, pc, &target) && range_holds(hotspot.code, target) &&
	       !blob_holds_routines(guard, blob_find(guard, target));
}

/* `desc` is the next PcDesc in the code. */
static void report_site(struct walk *walk, const struct pc_descs *descs, struct pc_desc desc,
			uintptr_t pc, enum site_kind kind, struct found *found)
{
	struct map_answer site;

	if (walk->trace && map_cache_find(pc, kind, &site)) {
		*found = (struct found){ .kind = FOUND_SITE, .site = site.id };
		return;
	}
	found->pc = pc;
	found->site_kind = kind;
	if (kind == SITE_SAFEPOINT)
		found->scope = desc.scope;
	else if (!walk->trace && desc.scope)
		found->scope = stale_scope_correct(&walk->guard, found->blob, descs, desc);
}

/* Its method is looked up when the step is over. One round at a time, that waits for nothing. */
static void prefetch_method(struct walk *walk, uintptr_t nmethod, unsigned round)
{
	if (walk->trace)
		method_table_prefetch(peek(&walk->guard, nmethod + hotspot.nmethod.method), round);
}

/* The caller, if the frame were whole at the emulator's stack pointer. */
static struct frame caller_if_whole(struct emulator *emulator, uintptr_t nmethod)
{
	return emulate_caller_at(emulator,
				 emulate_sp(emulator) + blob_frame_size(emulator->guard, nmethod));
}

static bool seems_whole(struct emulator *emulator, uintptr_t nmethod, struct frame *caller)
{
	*caller = caller_if_whole(emulator, nmethod);
	return caller->sp % ARCH_STACK_ALIGNMENT == 0 &&
	       stub_is_return_address(emulator->guard, caller->pc);
}

enum frame_state {
	FRAME_IS_WHOLE,
	FRAME_IS_GONE,
	FRAME_IS_LOST, /* *caller is not set */
};

/* Runs on until the code reaches a pc that has a PcDesc, or gives up its frame. */
static enum frame_state settle(struct walk *walk, uintptr_t nmethod, const struct pc_descs *descs,
			       uintptr_t desc_pc, struct emulator *emulator, struct frame *caller)
{
	struct address_range body = { descs->code, descs->code + descs->code_size };
	uintptr_t complete = blob_frame_complete(&walk->guard, nmethod);
	bool saves_fp = nmethod_saves_fp(&walk->guard, nmethod);
	unsigned first_whole = !saves_fp		       ? MAX_STEPS_TO_RETURN
			       : hotspot.nmethod.may_be_graals ? GRAAL_PROLOGUE_STEPS
							       : 0;

	for (unsigned steps = 0, quiet = 0; steps < MAX(MAX_STEPS, first_whole); steps++) {
		uintptr_t sp = emulate_sp(emulator);
		enum emulate_event event = emulate_step(emulator);

		if (event == EMULATE_RETURN) {
			*caller = emulate_return(emulator);
			return FRAME_IS_GONE;
		}
		if (event == EMULATE_JUMP && !range_holds(body, emulator->pc))
			return jumps_find_caller(walk, emulator, event, caller) ? FRAME_IS_GONE
										: FRAME_IS_LOST;
		if (event > EMULATE_RETURN)
			break;
		if (event != EMULATE_JUMP && emulator->pc == desc_pc && desc_pc >= complete &&
		    steps >= first_whole) {
			*caller = caller_if_whole(emulator, nmethod);
			return FRAME_IS_WHOLE;
		}
		if (event == EMULATE_JUMP || (desc_pc && emulator->pc >= desc_pc))
			desc_pc = pc_desc_from(&walk->guard, descs, emulator->pc + 1).pc;
		quiet = sp == emulate_sp(emulator) && emulator->pc > complete ? quiet + 1 : 0;
		if (quiet == QUIET_STEPS && saves_fp && seems_whole(emulator, nmethod, caller))
			return FRAME_IS_WHOLE;
	}
	return saves_fp && seems_whole(emulator, nmethod, caller) ? FRAME_IS_WHOLE : FRAME_IS_LOST;
}

/* The frame is given up at `end`. Code with no PcDesc may still be an inlined method's, but
 * only a consumer can tell. */
static bool is_epilogue(const struct walk *walk, struct pc_desc next, uintptr_t end)
{
	return (!next.scope || next.pc >= end) &&
	       (!walk->trace || (walk->frame.registers && end - walk->frame.pc <= EPILOGUE_BYTES));
}

static void step_unsure(struct walk *walk, uintptr_t nmethod, const struct pc_descs *descs,
			struct pc_desc next, struct found *found)
{
	struct guard *guard = &walk->guard;
	uintptr_t pc = walk->frame.pc;
	enum frame_state state;
	struct emulator emulator = { 0 };
	struct frame caller;

	emulate_start(&emulator, &walk->frame, guard);
	if (!next.scope && walk->frame.registers && code_is_static_call_stub(guard, pc)) {
		found->kind = FOUND_NOTHING;
		caller = emulate_return(&emulator);
		state = stub_is_return_address(guard, caller.pc) ? FRAME_IS_GONE : FRAME_IS_LOST;
	} else if (pc >= descs->code + descs->code_size) {
		/* The exception and deoptimisation handlers run in a whole frame. */
		if (pc >= blob_address(guard, nmethod, &hotspot.nmethod.deopt_handler))
			jumps_leave_deopt_handler(&emulator);
		state = seems_whole(&emulator, nmethod, &caller) ? FRAME_IS_WHOLE : FRAME_IS_LOST;
	} else {
		state = settle(walk, nmethod, descs, next.pc, &emulator, &caller);
		prefetch_method(walk, nmethod, 2);
		/* A prologue or an epilogue belongs to the method, whatever the next PcDesc says.
		 */
		if (pc >= blob_frame_complete(guard, nmethod) &&
		    !(state == FRAME_IS_GONE && is_epilogue(walk, next, emulator.pc)))
			report_site(walk, descs, next, pc - !walk->frame.registers,
				    walk->frame.registers ? SITE_INTERRUPTED : SITE_IN_CALL, found);
	}
	if (state == FRAME_IS_LOST)
		walk_break(walk, MARK_BAD_STACK);
	else
		walk_move(walk, caller, ARRIVED_FROM_JAVA, MARK_BAD_STACK);
}

void step_compiled(struct walk *walk, uintptr_t nmethod, struct found *found)
{
	struct guard *guard = &walk->guard;
	struct pc_descs descs = pc_descs_of(guard, nmethod);
	uintptr_t pc = walk->frame.pc;
	bool interrupted = walk->frame.registers;

	prefetch_method(walk, nmethod, 0);
	if (nmethod_is_deopt_handler(guard, nmethod, pc)) {
		pc = original_pc(walk, nmethod, walk->frame.sp);
		interrupted = false;
	}

	struct pc_desc desc = pc_desc_from(guard, &descs, pc + interrupted);

	prefetch_method(walk, nmethod, 1);
	*found = (struct found){ .kind = FOUND_COMPILED, .blob = nmethod };
	if (desc.pc == pc && desc.scope && nmethod_saves_fp(guard, nmethod)) {
		bool is_exact =
			walk->arrival != ARRIVED_UNSURE || ends_in_safepoint_call(guard, pc);

		report_site(walk, &descs, desc, pc, is_exact ? SITE_SAFEPOINT : SITE_RETURN, found);
		step_over_frame(walk, blob_frame_size(guard, nmethod), ARRIVED_FROM_JAVA);
	} else if (walk->arrival == ARRIVED_UNSURE) {
		step_unsure(walk, nmethod, &descs, desc, found);
	} else {
		/* Every call of a Java method has a PcDesc, so this was no return address. */
		found->kind = FOUND_NOTHING;
		walk_break(walk, MARK_BAD_SCOPE);
	}
}

void step_native_method(struct walk *walk, uintptr_t nmethod, struct found *found)
{
	struct frame caller;

	if (!walk->frame.registers && continuation_is_entry(&walk->guard, nmethod)) {
		continuation_enter(walk, walk->arrival == ARRIVED_FROM_JAVA, found);
		return;
	}
	*found = (struct found){ .kind = FOUND_COMPILED, .blob = nmethod };
	if (walk->arrival == ARRIVED_BY_ANCHOR) {
		found->pc = walk->frame.pc;
		step_over_frame(walk, blob_frame_size(&walk->guard, nmethod), ARRIVED_FROM_JAVA);
	} else if (stub_find_caller(walk, nmethod, &caller)) {
		walk_move(walk, caller, ARRIVED_UNSURE, MARK_BAD_STACK);
	} else {
		walk_break(walk, MARK_STUB);
	}
}
