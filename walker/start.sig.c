/* The initialisers: the only code that looks at a thread. */
#include "platform/arch/hot.h"
#include "walker/hotspot/heap.h"
#include "walker/hotspot/layout.h"
#include "walker/hotspot/peek.h"
#include "walker/hotspot/steps.h"
#include "walker/openj9/layout.h"
#include "walker/openj9/steps.h"
#include "walker/openj9/threads.h"
#include "walker/state.h"
#include "walker/walk.h"

/* The VM's key also holds its other threads, which have no JNIEnv inside them. */
EVERY_SAMPLE static uintptr_t current_java_thread(struct guard *guard)
{
	if (!hotspot_reached(HOTSPOT_THREADS))
		return openj9_is_ready() ? openj9_current_thread(guard) : 0;

	uintptr_t thread = (uintptr_t)pthread_getspecific(hotspot.thread.key);

	if (!thread)
		return 0;
	__builtin_prefetch((void *)(thread + hotspot.thread.stack_base));
	__builtin_prefetch((void *)(thread + hotspot.thread.anchor));
	__builtin_prefetch((void *)(thread + hotspot.thread.deopt_array));
	return peek(guard, thread + hotspot.thread.env) == hotspot.thread.jni_functions ? thread
											: 0;
}

/* Stale references cannot be compared. Then it is enough that a continuation is met. */
static bool may_carry_virtual_thread(struct guard *guard, uintptr_t thread)
{
	if (hotspot.thread.virtual_object < 0)
		return false;

	uintptr_t mounted = heap_thread_object(guard, thread, true);

	return mounted == HEAP_STALE || mounted != heap_thread_object(guard, thread, false);
}

EVERY_SAMPLE static void copy_from_thread(struct walk *walk, uintptr_t thread, uintptr_t sp)
{
	if (!hotspot.version) {
		openj9_start(walk, thread);
		return;
	}

	struct guard *guard = &walk->guard;
	uintptr_t base = peek(guard, thread + hotspot.thread.stack_base);

	/* Not so on an alternate signal stack. */
	if (sp < base && base - sp <= peek(guard, thread + hotspot.thread.stack_size)) {
		guard->stack_low = sp;
		guard->stack_high = base;
	}
	walk->anchor = walk_read_anchor(guard, thread + hotspot.thread.anchor);
	walk->first_anchor = walk->anchor;
	walk->deopt_array = peek(guard, thread + hotspot.thread.deopt_array);
	if (hotspot.thread.continuation_entry > 0)
		walk->innermost_entry = peek(guard, thread + hotspot.thread.continuation_entry);
	walk->heap_epoch = heap_epoch();
	walk->in_virtual_thread = may_carry_virtual_thread(guard, thread);
	if (hotspot.zgc.colors && hotspot.heap.thread_continuation)
		walk->mounted = heap_pursue_field(
			guard, heap_pursue_root(guard, heap_thread_slot(guard, thread, false)),
			hotspot.heap.thread_continuation);
}

static uintptr_t start(struct walk *walk, uintptr_t sp, struct trace *trace)
{
	uintptr_t thread = current_java_thread(&walk->guard);

	walk->trace = trace;
	walk->native.guard = &walk->guard;
	walk->has_java = hotspot_reached(HOTSPOT_CODE);
	if (thread)
		copy_from_thread(walk, thread, sp);
	if (thread && trace && !walk->openj9.place)
		walk->recent = recent_frames_renew(trace->recent, &walk->guard);
	return thread;
}

static uintptr_t start_interrupted(struct walk *walk, const ucontext_t *context,
				   const sigset_t *blocked, struct trace *trace)
{
	*walk = (struct walk){ .frame = frame_interrupted(context) };
	walk->interrupted = walk->frame.registers;
	guard_allow_trap(&walk->guard, blocked);
	return start(walk, walk->frame.sp, trace);
}

static uintptr_t start_caller(struct walk *walk, const sigset_t *blocked, struct trace *trace)
{
	*walk = (struct walk){ 0 };
	guard_allow_trap(&walk->guard, blocked);

	uintptr_t thread = start(walk, (uintptr_t)walk, trace);

	if (walk->anchor.sp)
		walk_move_to_anchor(walk);
	else
		walk->ended = !walk->openj9.place;
	return thread;
}

EVERY_SAMPLE uintptr_t walk_start_interrupted(struct walk *walk, const ucontext_t *context,
					      struct trace *trace)
{
	return start_interrupted(walk, context, &context->uc_sigmask, trace);
}

uintptr_t walk_start_caller(struct walk *walk, struct trace *trace)
{
	/* The VM never lets a Java thread block its fault signals. */
	static const sigset_t none_blocked;

	return start_caller(walk, &none_blocked, trace);
}

uintptr_t walk_start_unclaimed(struct walk *walk, const ucontext_t *context,
			       const sigset_t *blocked)
{
	uintptr_t thread = context ? start_interrupted(walk, context, blocked, NULL)
				   : start_caller(walk, blocked, NULL);

	walk->native.unclaimed = true;
	return thread;
}

uintptr_t walk_start_from(struct walk *walk, const struct frame *frame, const sigset_t *blocked,
			  struct trace *trace)
{
	*walk = (struct walk){ .frame = *frame };
	guard_allow_trap(&walk->guard, blocked);
	return start(walk, frame->sp, trace);
}

/* The thread has gone on, so its anchor is of no use. */
void walk_start_copy(struct walk *walk, const saved_register *registers,
		     struct guard_copies *copies, struct trace *trace)
{
	*walk = (struct walk){ .frame = frame_of_registers(registers),
			       .interrupted = registers,
			       .is_of_copy = true,
			       .guard = guard_for_other_thread(copies),
			       .has_java = hotspot_reached(HOTSPOT_CODE),
			       .trace = trace };
	copies->may_trap = walk->guard.trapped;
	walk->guard.trapped = 0;
	walk->native.guard = &walk->guard;
}

static void start_outside(struct walk *walk, const struct sleeper *sleeper, struct frame frame,
			  struct trace *trace)
{
	*walk = (struct walk){ .frame = frame,
			       .guard = guard_for_other_thread(sleeper->copies),
			       .has_java = hotspot_reached(HOTSPOT_CODE),
			       .trace = trace };
	walk->native.guard = &walk->guard;
	if (sleeper->java_thread)
		copy_from_thread(walk, sleeper->java_thread, frame.sp);
}

void walk_start_waiter(struct walk *walk, const struct sleeper *sleeper, const struct frame *frame,
		       struct trace *trace)
{
	start_outside(walk, sleeper, *frame, trace);
	if (!frame->pc && walk->anchor.sp)
		walk_move_to_anchor(walk);
	else
		walk->ended = !frame->pc && !walk->openj9.place;
}

void walk_start_unmounted(struct walk *walk, uintptr_t slot, struct guard_copies *copies,
			  struct trace *trace)
{
	start_outside(walk, &(struct sleeper){ .copies = copies }, (struct frame){ 0 }, trace);
	walk->heap_epoch = heap_epoch();
	walk->in_virtual_thread = true;
	continuation_open_unmounted(walk, slot);
}

void walk_start_sleeper(struct walk *walk, const struct sleeper *sleeper, struct trace *trace)
{
	start_outside(walk, sleeper,
		      (struct frame){ sleeper->pc, sleeper->sp, FRAME_UNKNOWN_FP, NULL }, trace);
	/* Java code that waits for a page cannot be walked without its registers. */
	if (walk->openj9.place && walk->openj9.place != OPENJ9_IN_NATIVE) {
		trace_put(trace, TRACE_MARK, MARK_ASLEEP);
		walk->ended = sleeper->pc || !openj9_has_special_frame(walk);
	} else if (!sleeper->pc || range_holds(hotspot.code, sleeper->pc)) {
		trace_put(trace, TRACE_MARK, MARK_ASLEEP);
		walk_break(walk, MARK_ASLEEP);
	}
}

static uint64_t java_id_of(struct guard guard, uintptr_t thread, bool is_asleep)
{
	if (!hotspot.heap.thread_id)
		return openj9_thread_id(&guard, thread);
	if (!thread)
		return 0;
	if (hotspot.thread.java_id > 0)
		return peek(&guard, thread + hotspot.thread.java_id);

	uint64_t epoch = heap_epoch();
	uintptr_t object = heap_thread_object(&guard, thread, true);
	uint64_t id = object > HEAP_STALE ? peek(&guard, object + hotspot.heap.thread_id) : 0;

	if (heap_unmoved(epoch))
		return id;
	/* A collection leaves the object as it was, or else another in its place. That one has an
	 * id with labels or spans, and a carrier too, only if it is mounted as well. */
	return is_asleep && hotspot.heap.virtual_carrier && !hotspot.zgc.colors &&
			       heap_field(&guard, object, hotspot.heap.virtual_carrier) > HEAP_STALE
		       ? id
		       : 0;
}

uint64_t walk_java_thread_id(const sigset_t *blocked)
{
	struct guard guard = { 0 };

	guard_allow_trap(&guard, blocked);

	uintptr_t thread = current_java_thread(&guard);

	return java_id_of(guard, thread, false);
}

uint64_t walk_sleepers_id(const struct sleeper *sleeper)
{
	return java_id_of(guard_for_other_thread(sleeper->copies), sleeper->java_thread, true);
}
