/* The walker as api/include/sigwalk_asgct.h offers it. It holds no ring claim, so it uses none of
 * the consumer's tables. */
#include "api/include/sigwalk_asgct.h"
#include "walker/hotspot/heap.h"
#include "walker/hotspot/method.h"
#include "walker/hotspot/nmethod.h"
#include "walker/hotspot/peek.h"
#include "walker/openj9/body.h"
#include "walker/openj9/method.h"
#include "walker/openj9/steps.h"
#include "walker/state.h"

#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
	ACC_NATIVE = 0x100,
	NO_BCI = -1,
	NATIVE_LINENO = -3,
	MAX_SILENT_STEPS = 4096
};

struct __attribute__((may_alias)) iterator {
	struct walk walk;
	uintptr_t pc;
	/* The compiled frame whose scopes are being reported, while `scope` is not zero. */
	uintptr_t nmethod;
	uint32_t scope;
	bool with_native, gap_is_due;
	int outcome; /* once the walk has ended */
};

_Static_assert(sizeof(struct iterator) <= sizeof(struct sigwalk_frames),
	       "callers have compiled this size in");

/* An old version of a redefined method shares the new one's id if its code is the same. */
static bool is_same_method(struct guard *guard, uintptr_t method, uintptr_t other)
{
	struct method_print ours, theirs;

	return method == other ||
	       (method_print_of(guard, method, &ours) && method_print_of(guard, other, &theirs) &&
		ours.holder == theirs.holder && ours.name == theirs.name &&
		ours.code_size == theirs.code_size);
}

/* A class keeps a length, then ids by method number. Another thread may be replacing that array,
 * so the id must lead back to the method or, where ids are mere numbers, the array must still be
 * the class's. */
static jmethodID existing_id_of(struct guard *guard, uintptr_t method)
{
	uintptr_t part = peek(guard, method + hotspot.method.constant_part);
	uintptr_t holder =
		peek(guard, peek(guard, part + hotspot.method.pool) + hotspot.pool.holder);
	uintptr_t ids = peek(guard, holder + hotspot.pool.method_ids);
	int number = peek_u16(guard, part + hotspot.method.number);
	uintptr_t id = (uintptr_t)number < peek(guard, ids) ? peek_slot(guard, ids, 1 + number) : 0;
	bool is_sound = hotspot.method.ids_are_pointers
				? id && is_same_method(guard, method, peek(guard, id))
				: peek(guard, holder + hotspot.pool.method_ids) == ids;

	return is_sound ? (jmethodID)id : NULL;
}

static void report_method(struct iterator *iterator, enum sigwalk_frame_kind kind, uintptr_t method,
			  int bci, struct sigwalk_frame *frame)
{
	struct guard *guard = &iterator->walk.guard;
	bool is_openj9 = iterator->walk.openj9.place;
	bool native = (is_openj9 ? openj9_modifiers(guard, openj9_rom_method(guard, method))
				 : peek_u16(guard, method + hotspot.method.access_flags)) &
		      ACC_NATIVE;

	*frame = (struct sigwalk_frame){
		.kind = native ? SIGWALK_FRAME_JNI : kind,
		.bci = native || bci < 0 || bci == TRACE_NO_BCI ? NO_BCI : bci,
		.method = is_openj9 ? (jmethodID)openj9_method_id(guard, method)
				    : existing_id_of(guard, method),
		.pc = iterator->pc
	};
}

static void end_with(struct iterator *iterator, int outcome)
{
	iterator->walk.ended = true;
	iterator->outcome = outcome;
	iterator->scope = 0;
	iterator->gap_is_due = false;
}

static bool report_scope(struct iterator *iterator, struct sigwalk_frame *frame)
{
	struct guard *guard = &iterator->walk.guard;
	struct scope_desc scope;

	if (!scope_desc_at(guard, iterator->nmethod, iterator->scope, &scope) ||
	    (!scope.parent &&
	     scope.method != peek(guard, iterator->nmethod + hotspot.nmethod.method))) {
		end_with(iterator, SIGWALK_NOT_WALKABLE_JAVA);
		return false;
	}
	iterator->scope = scope.parent;
	report_method(iterator, scope.parent ? SIGWALK_FRAME_INLINED : SIGWALK_FRAME_COMPILED,
		      scope.method, scope.bci, frame);
	return true;
}

/* An inlined method whose class has been unloaded is not running. */
static bool report_body_scope(struct iterator *iterator, struct sigwalk_frame *frame)
{
	struct body_scope scope;

	if (!body_scope_at(&iterator->walk.guard, iterator->nmethod, iterator->scope, &scope)) {
		end_with(iterator, SIGWALK_NOT_WALKABLE_JAVA);
		return false;
	}
	iterator->scope = scope.parent;
	if (scope.method)
		report_method(iterator,
			      scope.parent ? SIGWALK_FRAME_INLINED : SIGWALK_FRAME_COMPILED,
			      scope.method, scope.bci, frame);
	return scope.method;
}

static bool report_code(const struct iterator *iterator, enum sigwalk_frame_kind kind, uintptr_t pc,
			struct sigwalk_frame *frame)
{
	if (iterator->with_native)
		*frame = (struct sigwalk_frame){ .kind = kind, .bci = NO_BCI, .pc = pc };
	return iterator->with_native;
}

static int error_for(enum trace_mark mark)
{
	switch (mark) {
	case MARK_NONE:
		return 0;
	case MARK_GC:
		return SIGWALK_GC_ACTIVE;
	case MARK_DEOPTIMIZING:
		return SIGWALK_DEOPTIMIZING;
	case MARK_UNKNOWN_CODE:
	case MARK_NO_UNWIND_RULE:
		return SIGWALK_NOT_WALKABLE_NATIVE;
	default:
		return SIGWALK_NOT_WALKABLE_JAVA;
	}
}

/* Whoever wants only Java frames need not unwind the native ones that the anchor spans. */
static void skip_native_frames(struct walk *walk, bool at_entry)
{
	if (walk->openj9.place) {
		openj9_skip_native_frames(walk);
		return;
	}
	if (range_holds(hotspot.code, walk->frame.pc) || walk->chunk.address)
		return;
	if (walk->anchor.sp)
		walk_move_to_anchor(walk);
	else
		walk->ended |= at_entry;
}

/* False if the step found nothing to report, or only scopes. */
static bool step(struct iterator *iterator, struct sigwalk_frame *frame)
{
	struct walk *walk = &iterator->walk;
	struct heap_object chunk = walk->chunk;
	struct found found;

	iterator->pc = walk->frame.pc;
	walk_step(walk, &found, 1);
	/* The caller may stop here, so this cannot wait for the end of the chunks. */
	if (chunk.address &&
	    !(heap_unmoved(walk->heap_epoch) && heap_has_stayed(&walk->guard, chunk))) {
		end_with(iterator, SIGWALK_GC_ACTIVE);
		return false;
	}
	iterator->gap_is_due = walk->gap && !walk->ended;
	if (walk->ended)
		iterator->outcome = error_for(walk->gap);
	else if (!iterator->with_native)
		skip_native_frames(walk, iterator->pc == hotspot.call_stub_return);

	switch (found.kind) {
	case FOUND_INTERPRETED:
		report_method(iterator, SIGWALK_FRAME_INTERPRETED, found.method, found.bci, frame);
		return true;
	case FOUND_COMPILED:
		iterator->nmethod = found.blob;
		iterator->scope = found.scope;
		if (!found.scope)
			report_method(iterator, SIGWALK_FRAME_COMPILED,
				      peek(&walk->guard, found.blob + hotspot.nmethod.method),
				      NO_BCI, frame);
		return !found.scope;
	case FOUND_BODY:
		iterator->nmethod = found.blob;
		iterator->scope = body_position_at(&walk->guard, found.blob, found.pc,
						   found.site_kind == SITE_SAFEPOINT)
					  .position;
		return false;
	case FOUND_STUB:
		return report_code(iterator, SIGWALK_FRAME_STUB, iterator->pc, frame);
	case FOUND_NATIVE:
		return report_code(iterator, SIGWALK_FRAME_NATIVE, iterator->pc, frame);
	case FOUND_CARRIER:
		end_with(iterator, 0);
		return false;
	default:
		return false;
	}
}

static int next(struct iterator *iterator, struct sigwalk_frame *frame)
{
	/* The iterator may be a copy. */
	iterator->walk.native.guard = &iterator->walk.guard;
	for (unsigned steps = 0; steps < MAX_SILENT_STEPS; steps++) {
		bool reported;

		if (iterator->scope) {
			reported = iterator->walk.openj9.place ? report_body_scope(iterator, frame)
							       : report_scope(iterator, frame);
		} else if (iterator->gap_is_due) {
			iterator->gap_is_due = false;
			reported = report_code(iterator, SIGWALK_FRAME_GAP, 0, frame);
		} else if (!iterator->walk.ended) {
			reported = step(iterator, frame);
		} else {
			return iterator->outcome;
		}
		if (reported)
			return 1;
	}
	end_with(iterator, SIGWALK_NOT_WALKABLE_NATIVE);
	return iterator->outcome;
}

__attribute__((noinline)) static void begin(struct iterator *iterator, const ucontext_t *context,
					    bool with_native)
{
	bool knows_ids =
		openj9_is_ready() || (hotspot_reached(HOTSPOT_OBJECTS) &&
				      hotspot.pool.method_ids >= 0 && hotspot.method.number >= 0);
	sigset_t blocked;

	*iterator = (struct iterator){ .with_native = with_native };
	/* Another profiler's handler may block the fault signals. */
	if (!knows_ids ||
	    syscall(SYS_rt_sigprocmask, SIG_BLOCK, NULL, &blocked, sizeof(uint64_t)) != 0) {
		end_with(iterator, SIGWALK_NOT_READY);
		return;
	}

	bool is_java_thread = walk_start_unclaimed(&iterator->walk, context, &blocked);

	if (!with_native && !iterator->walk.ended)
		skip_native_frames(&iterator->walk, !is_java_thread);
}

int sigwalk_frames_begin(struct sigwalk_frames *frames, void *ucontext, unsigned flags)
{
	struct iterator *iterator = (struct iterator *)frames;
	int saved_errno = errno;

	begin(iterator, ucontext, flags & SIGWALK_FRAMES_NATIVE);
	if (flags & ~(unsigned)SIGWALK_FRAMES_NATIVE)
		end_with(iterator, -EINVAL);
	errno = saved_errno;
	return iterator->outcome;
}

int sigwalk_frames_next(struct sigwalk_frames *frames, struct sigwalk_frame *frame)
{
	int saved_errno = errno, result = next((struct iterator *)frames, frame);

	errno = saved_errno;
	return result;
}

int sigwalk_frames_caller(void *ucontext, unsigned depth, struct sigwalk_frame *frame)
{
	int saved_errno = errno, result;
	struct iterator iterator;

	begin(&iterator, ucontext, false);
	do
		result = next(&iterator, frame);
	while (result > 0 && depth-- > 0);
	errno = saved_errno;
	return result;
}

void sigwalk_async_get_call_trace(struct sigwalk_call_trace *trace, jint depth, void *ucontext)
{
	int saved_errno = errno, result = 0;
	struct sigwalk_frame frame = { 0 };
	struct iterator iterator;
	jint count = 0;

	begin(&iterator, ucontext, false);
	while (count < depth && (result = next(&iterator, &frame)) > 0)
		trace->frames[count++] = (struct sigwalk_call_frame){
			frame.kind == SIGWALK_FRAME_JNI ? NATIVE_LINENO : frame.bci, frame.method
		};
	trace->num_frames = result < 0 ? result : count;
	errno = saved_errno;
}
