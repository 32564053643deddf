/* Turns the frames that a walk finds into a trace. What the tables lack is copied here and now:
 * once the thread runs on, nothing keeps the code or the class alive. */
#include "walker/walk.h"

#include "platform/arch/hot.h"
#include "walker/forecast.h"
#include "walker/hotspot/heap.h"
#include "walker/hotspot/nmethod.h"
#include "walker/hotspot/peek.h"
#include "walker/java_trace.h"
#include "walker/map_cache.h"
#include "walker/method_table.h"
#include "walker/native/tables.h"
#include "walker/openj9/body.h"
#include "walker/openj9/method.h"
#include "walker/openj9/threads.h"
#include "walker/state.h"

enum {
	RECENT_METHODS = 13,
	MAX_SILENT_STEPS = 1024,
	DIRECTORY_BYTES_MOST_NEED = 384,
};

struct recent_method {
	uintptr_t method;
	uint32_t id;
	bool copied;
};

struct recorder {
	uint32_t copies;
	struct guard *guard;
	struct trace *trace;
	struct recent_frames *recent_frames;
	/* Saves looking a method up, or copying it, once for each level of a recursion. */
	struct recent_method recent[RECENT_METHODS];
};

static bool copy_method(struct recorder *recorder, uintptr_t method)
{
	struct method_print print;

	if (!hotspot.version)
		return openj9_method_print_of(recorder->guard, method, &print) &&
		       openj9_method_copy_out(recorder->guard, &print, recorder->trace);
	return method_print_of(recorder->guard, method, &print) &&
	       method_copy_out(recorder->guard, &print, recorder->trace);
}

static bool identify(struct recorder *recorder, uintptr_t method, struct trace_method *item)
{
	struct recent_method *recent = &recorder->recent[method / 8 % RECENT_METHODS];

	if (!method)
		return false;
	if (recent->method != method) {
		__builtin_prefetch((void *)method);

		uint32_t id = method_table_find(recorder->guard, method);

		if (!id && !copy_method(recorder, method))
			return false;
		recent->method = method;
		recent->id = id ? id : recorder->copies++;
		recent->copied = !id;
	}
	item->id = recent->id;
	item->copied = recent->copied;
	return true;
}

static bool put_item(struct recorder *recorder, struct trace_method item)
{
	return trace_put(recorder->trace, TRACE_METHOD, trace_method_payload(item));
}

static bool put_method(struct recorder *recorder, uintptr_t method, int bci)
{
	struct trace_method item = { .bci = bci > 0 ? (uint16_t)bci : 0 };

	return identify(recorder, method, &item) && put_item(recorder, item);
}

static bool put_interpreted(struct recorder *recorder, const struct found *found)
{
	struct trace_method item = { .id = found->method_id,
				     .bci = found->bci > 0 ? (uint16_t)found->bci : 0,
				     .interpreted = true };

	if (found->kind == FOUND_INTERPRETED && !identify(recorder, found->method, &item))
		return false;
	if (found->bcp && !item.copied && recorder->recent_frames)
		recent_frames_add(recorder->recent_frames, found->method, found->bcp, item.id,
				  item.bci);
	return put_item(recorder, item);
}

static enum trace_mark put_compiled(struct recorder *recorder, const struct found *found)
{
	struct guard *guard = recorder->guard;
	uintptr_t nmethod = found->blob, outermost = peek(guard, nmethod + hotspot.nmethod.method);

	if (!found->pc)
		return put_method(recorder, outermost, 0) ? MARK_NONE : MARK_BAD_METHOD;

	uint64_t *item = trace_reserve(recorder->trace, 1 + TRACE_SITE_WORDS);
	struct scope_desc scope = { .parent = found->scope, .method = outermost };
	unsigned count = 0;

	if (!item)
		return MARK_TRUNCATED;
	*(struct trace_site *)(item + 1) = (struct trace_site){
		.pc = found->pc,
		.nmethod = nmethod,
		.compile_id = peek_u32(guard, nmethod + hotspot.compile_id),
		.frame_size = (uint32_t)blob_frame_size(guard, nmethod),
		.kind = found->site_kind,
	};
	if (found->scope)
		forecast_scopes(guard, nmethod, found->scope);
	do {
		if (found->scope && !scope_desc_at(guard, nmethod, scope.parent, &scope))
			return MARK_BAD_SCOPE;
		if (!put_method(recorder, scope.method, scope.bci))
			return MARK_BAD_METHOD;
		count++;
	} while (scope.parent);
	*item = trace_word(TRACE_NEW_SITE, count);
	return scope.method == outermost ? MARK_NONE : MARK_BAD_SCOPE;
}

/* Only a site whose classes last is kept: another could come back with the same stamp. */
static enum trace_mark put_body(struct recorder *recorder, const struct found *found)
{
	struct guard *guard = recorder->guard;
	struct body_position at =
		body_position_at(guard, found->blob, found->pc, found->site_kind == SITE_SAFEPOINT);
	struct body_scope scope = { .parent = at.position };
	uint64_t *item = trace_reserve(recorder->trace, 1 + TRACE_SITE_WORDS);
	unsigned count = 0;
	bool lasts = true;

	if (!item)
		return MARK_TRUNCATED;
	do {
		if (!body_scope_at(guard, found->blob, scope.parent, &scope))
			return MARK_BAD_SCOPE;
		if (scope.method && !put_method(recorder, scope.method, scope.bci))
			return MARK_BAD_METHOD;
		count += scope.method != 0;
		lasts = lasts && scope.method && openj9_method_lasts(guard, scope.method);
	} while (scope.parent);
	*item = trace_word(TRACE_NEW_SITE, count);
	*(struct trace_site *)(item + 1) = (struct trace_site){
		.pc = found->pc,
		.nmethod = found->pc,
		.compile_id = lasts ? body_stamp(guard, found->blob, found->pc) : 0,
		.frame_size = sizeof(uintptr_t),
		.kind = found->site_kind,
		.is_decoded = true,
		.is_partial = at.is_partial,
	};
	return MARK_NONE;
}

static void put_stub(struct recorder *recorder, const struct found *found)
{
	uint64_t *item = trace_reserve(recorder->trace, 2);

	if (item) {
		item[0] = trace_word(TRACE_STUB, found->pc);
		item[1] = peek(recorder->guard, found->blob + hotspot.blob.name);
	}
}

static enum trace_mark put_frame(struct recorder *recorder, const struct found *found)
{
	switch (found->kind) {
	case FOUND_SITE:
		trace_put(recorder->trace, TRACE_SITE, found->site);
		if (found->repeats)
			trace_put(recorder->trace, TRACE_REPEAT, found->repeats);
		break;
	case FOUND_COMPILED:
		return put_compiled(recorder, found);
	case FOUND_BODY:
		return put_body(recorder, found);
	case FOUND_INTERPRETED:
	case FOUND_RECENT:
		return put_interpreted(recorder, found) ? MARK_NONE : MARK_BAD_METHOD;
	case FOUND_STUB:
		put_stub(recorder, found);
		break;
	case FOUND_CARRIER:
		trace_put(recorder->trace, TRACE_CARRIER, 0);
		break;
	case FOUND_NOTHING:
	case FOUND_NATIVE:
		break;
	}
	return MARK_NONE;
}

/* Beyond the copy of a stack lies the stack as it is now. So a step that leads there counts for
 * nothing, but for a native frame, which is known by its pc alone. */
__attribute__((noinline)) static bool leaves_copy(struct walk *walk, uintptr_t fp,
						  const struct found *found)
{
	const struct guard_copies *copies = walk->guard.copies;
	uintptr_t saved_at = (uintptr_t)walk->frame.registers - copies->stack_at;
	bool has_left = walk->frame.sp - copies->stack_at > copies->stack_size ||
			(found->kind == FOUND_INTERPRETED &&
			 fp + SLOT_FRAME_TOP * sizeof(fp) - copies->stack_at > copies->stack_size);

	if (walk->frame.registers && walk->frame.registers != walk->interrupted) {
		has_left |=
			saved_at >= copies->stack_size ||
			copies->stack_size - saved_at < SAVED_REGISTERS * sizeof(saved_register);
		walk->frame.registers = (const void *)(copies->stack + (has_left ? 0 : saved_at));
		walk->interrupted = walk->frame.registers;
	}
	return has_left;
}

/* Returns why the trace stops short of the root, if it does. */
static enum trace_mark put_frames(struct walk *walk, struct recorder *recorder, unsigned depth)
{
	struct trace *trace = recorder->trace;
	unsigned frames = 0, silent_steps = 0;
	uintptr_t forecast_to = 0;
	struct found found;

	while (!walk->ended) {
		uint64_t *before = trace->at;

		/* One more than asked for: the consumer cuts, and so knows that it had to. */
		if (frames > depth || silent_steps > MAX_SILENT_STEPS)
			return MARK_TRUNCATED;
		if (walk->frame.sp >= forecast_to && range_holds(hotspot.code, walk->frame.pc))
			forecast_to = forecast_frames(walk) ?: forecast_to;

		uintptr_t fp = walk->frame.fp;

		walk_step(walk, &found, depth + 1 - frames);
		if (walk->is_of_copy && leaves_copy(walk, fp, &found))
			return MARK_TRUNCATED;

		enum trace_mark failure = put_frame(recorder, &found);

		if (failure || trace->overflowed) {
			trace->at = before;
			return trace->overflowed ? MARK_TRUNCATED : failure;
		}
		if (walk->gap && (walk->ended || !trace_put(trace, TRACE_MARK, walk->gap)))
			return walk->gap;
		frames += found.kind == FOUND_NOTHING ? 0 : 1 + found.repeats;
		silent_steps += found.kind == FOUND_NOTHING;
	}
	return MARK_NONE;
}

static void put_thread_name(struct walk *walk, uintptr_t thread)
{
	struct guard *guard = &walk->guard;
	uint64_t *before = walk->trace->at;

	if (openj9_is_ready())
		openj9_put_thread_name(guard, thread, walk->trace);
	if (!hotspot_reached(HOTSPOT_OBJECTS))
		return;
	if (!walk->in_virtual_thread ||
	    !heap_copy_thread_name(guard, heap_thread_object(guard, thread, true), true,
				   walk->trace))
		heap_copy_thread_name(guard, heap_thread_object(guard, thread, false), false,
				      walk->trace);
	if (!heap_unmoved(walk->heap_epoch))
		walk->trace->at = before;
}

EVERY_SAMPLE static void record(struct walk *walk, uintptr_t thread, unsigned depth,
				struct trace *trace)
{
	struct recorder recorder = { .guard = &walk->guard,
				     .trace = trace,
				     .recent_frames = walk->recent };

	if (trace->at == trace->end)
		return;
	/* Keep a word for the closing mark. */
	trace->end--;
	if (thread && !walk->openj9.place)
		forecast_start(walk);
	if (thread)
		put_thread_name(walk, thread);

	enum trace_mark mark = put_frames(walk, &recorder, depth);

	trace->end++;
	if (mark)
		trace_put(trace, TRACE_MARK, mark);
}

EVERY_SAMPLE void walk_prefetch(void)
{
	guard_prefetch();
	__builtin_prefetch(&native_tables);
	__builtin_prefetch(&openj9);
	hot_prefetch(&hotspot, &hotspot.heaps);
	hot_prefetch(&hotspot.heap, &hotspot + 1);
	__builtin_prefetch(&map_cache_current);
	__builtin_prefetch(&method_table_removals);
}

EVERY_SAMPLE void walk_prefetch_further(void)
{
	/* Relaxed: nothing is read through these. */
	const char *directory =
		(const char *)atomic_load_explicit(&native_tables.directory, memory_order_relaxed);

	__builtin_prefetch(atomic_load_explicit(&map_cache_current, memory_order_relaxed));
	__builtin_prefetch((void *)hotspot.heap.gc_count);
	__builtin_prefetch(
		(void *)atomic_load_explicit(&hotspot.safepoints.count, memory_order_relaxed));
	hot_prefetch(directory, directory + DIRECTORY_BYTES_MOST_NEED);
}

EVERY_SAMPLE void walk_interrupted(const ucontext_t *context, unsigned depth, struct trace *trace)
{
	struct walk walk;

	record(&walk, walk_start_interrupted(&walk, context, trace), depth, trace);
}

void walk_caller(unsigned depth, struct trace *trace)
{
	struct walk walk;

	record(&walk, walk_start_caller(&walk, trace), depth, trace);
}

void walk_from(const struct frame *frame, const sigset_t *blocked, unsigned depth,
	       struct trace *trace)
{
	struct walk walk;

	record(&walk, walk_start_from(&walk, frame, blocked, trace), depth, trace);
}

void walk_copy(const saved_register *registers, struct guard_copies *copies, unsigned depth,
	       struct trace *trace)
{
	struct walk walk;

	walk_start_copy(&walk, registers, copies, trace);
	record(&walk, 0, depth, trace);
}

void walk_sleeper(const struct sleeper *sleeper, unsigned depth, struct trace *trace)
{
	struct walk walk;

	walk_start_sleeper(&walk, sleeper, trace);
	record(&walk, sleeper->java_thread, depth, trace);
	/* The caller looks next at whether the thread slept throughout. */
	atomic_thread_fence(memory_order_acquire);
}

void walk_waiter(const struct sleeper *sleeper, const struct frame *frame, unsigned depth,
		 struct trace *trace)
{
	struct walk walk;

	walk_start_waiter(&walk, sleeper, frame, trace);
	record(&walk, sleeper->java_thread, depth, trace);
	/* The caller looks next at whether the thread waited throughout. */
	atomic_thread_fence(memory_order_acquire);
}

void walk_unmounted(uintptr_t slot, struct guard_copies *copies, unsigned depth,
		    struct trace *trace)
{
	uint64_t *first = trace->at;
	struct walk walk;

	walk_start_unmounted(&walk, slot, copies, trace);

	struct frame top = walk.frame;
	uint64_t epoch = walk.heap_epoch;

	if (walk.ended) {
		trace_put(trace, TRACE_MARK, walk.gap ?: MARK_NOT_STARTED);
		return;
	}
	record(&walk, 0, depth, trace);
	atomic_thread_fence(memory_order_acquire);
	walk_start_unmounted(&walk, slot, copies, trace);
	if (!walk.ended && walk.frame.sp == top.sp && walk.frame.pc == top.pc &&
	    heap_unmoved(epoch))
		return;
	trace->at = first;
	trace_put(trace, TRACE_MARK, heap_unmoved(epoch) ? MARK_CONTINUATION : MARK_GC);
}

void walk_sleepers_name(const struct sleeper *sleeper, bool is_carrying, struct trace *trace)
{
	struct walk walk = { .guard = guard_for_other_thread(sleeper->copies),
			     .heap_epoch = heap_epoch(),
			     .in_virtual_thread = is_carrying,
			     .trace = trace };

	put_thread_name(&walk, sleeper->java_thread);
}
