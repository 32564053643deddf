#include "asgct/call.h"

#include "platform/base/array.h"
#include "walker/java_trace.h"
#include "walker/native.h"

#include <pthread.h>
#include <stdalign.h>
#include <string.h>

enum {
	UNKNOWN_JAVA = -5,
	NOT_WALKABLE_JAVA = -6,
};

_Static_assert(sizeof(struct sigwalk_call_frame) == TRACE_METHOD_ID_WORDS * sizeof(uint64_t),
	       "the VM writes its frames straight into the trace");

struct call_shared call_shared;

/* By the negated result of AsyncGetCallTrace. */
static const enum trace_mark error_marks[] = {
	[1] = MARK_VM_STARTING,	 [2] = MARK_COLLECTING,	   [3] = MARK_NO_JAVA_FRAME,
	[4] = MARK_NOT_WALKABLE, [5] = MARK_NO_JAVA_FRAME, [6] = MARK_NOT_WALKABLE,
	[7] = MARK_THREAD_STATE, [8] = MARK_THREAD_STATE,  [9] = MARK_DEOPTIMIZING,
	[10] = MARK_SAFEPOINT,
};

/* The native frames on top of a stack. */
struct leaves {
	struct guard guard;
	struct frame beyond; /* the first frame that is not native */
	unsigned count;
	enum trace_mark end; /* MARK_NONE at the root; MARK_UNKNOWN_CODE at generated code */
	uint64_t *after_first;
};

static enum trace_mark put_leaves(struct leaves *leaves, unsigned depth, struct trace *trace)
{
	struct native_cursor cursor = { .guard = &leaves->guard };

	/* One more than asked for: the consumer cuts, and so knows that it had to. */
	while (leaves->count <= depth) {
		enum native_step step = native_step(&cursor, &leaves->beyond, trace);

		if (trace->overflowed)
			break;
		if (step == NATIVE_NOT_ELF)
			return MARK_UNKNOWN_CODE;
		if (leaves->count++ == 0)
			leaves->after_first = trace->at;
		if (step == NATIVE_ROOT)
			return MARK_NONE;
		if (step != NATIVE_STEPPED)
			return step == NATIVE_NO_RULE ? MARK_NO_UNWIND_RULE : MARK_BAD_STACK;
	}
	return MARK_TRUNCATED;
}

static JNIEnv *current_env(struct guard *guard)
{
	JNIEnv *announced = thread_word_get(&call_shared.own_env);

	if (announced || !call_shared.functions)
		return announced;

	/* The key also holds the VM's other threads, which have no JNIEnv inside them. */
	uintptr_t thread = (uintptr_t)pthread_getspecific(call_shared.thread_key), functions;

	return thread && guard_load(guard, thread + call_shared.env_offset, &functions) &&
			       functions == call_shared.functions
		       ? (JNIEnv *)(thread + call_shared.env_offset)
		       : NULL;
}

/* The VM needs more stack than an alternate one may have, and recovers from faults on the way. */
static bool may_enter_vm(const ucontext_t *context)
{
	uintptr_t above =
		(uintptr_t)__builtin_frame_address(0) - (uintptr_t)context->uc_stack.ss_sp;
	uint64_t blocked;

	memcpy(&blocked, &context->uc_sigmask, sizeof(blocked));
	return above >= context->uc_stack.ss_size && !(blocked & 1 << (SIGSEGV - 1));
}

static void ask_vm(call_fn *function, struct sigwalk_call_trace *java, jint depth,
		   const ucontext_t *context)
{
	java->num_frames = NOT_WALKABLE_JAVA;
	function(java, depth, (void *)context);
}

/* Compiled code calls some native functions without telling the VM where it left off. */
__attribute__((noinline)) static void ask_vm_from(call_fn *function,
						  struct sigwalk_call_trace *java, jint depth,
						  const ucontext_t *context,
						  const struct frame *frame)
{
	/* The VM reads no further, and the rest may take kilobytes. */
	alignas(ucontext_t) char
		caller[CONTEXT_REGISTERS_AT + SAVED_REGISTERS * sizeof(saved_register)];

	memcpy(caller, context, sizeof(caller));
	frame_put_in_context(frame, (ucontext_t *)caller);
	ask_vm(function, java, depth, (ucontext_t *)caller);
}

/* Moves the VM's frames down to the end of the trace, as items. False if they stop short: the VM
 * goes from a virtual thread's last thawed frame to its carrier as if none were frozen between. */
static bool put_java_frames(const struct sigwalk_call_trace *java, struct trace *trace)
{
	jmethodID callee = NULL;

	for (jint i = 0; i < java->num_frames; i++) {
		struct sigwalk_call_frame frame;

		memcpy(&frame, &java->frames[i], sizeof(frame));
		if (callee && frame.method_id &&
		    frame.method_id == call_shared.continuation_enter_special) {
			if (callee != call_shared.continuation_enter)
				return false;
			trace_put(trace, TRACE_CARRIER, 0);
		} else {
			trace_write_method_id(trace->at, (uintptr_t)frame.method_id, frame.lineno);
			trace->at += TRACE_METHOD_ID_WORDS;
		}
		callee = frame.method_id;
	}
	return true;
}

/* Returns why the trace stops short of the root, if it does. */
static enum trace_mark put_java(call_fn *function, JNIEnv *env, const struct leaves *leaves,
				const ucontext_t *context, unsigned depth, struct trace *trace)
{
	/* After a word for a mark between the two parts. */
	struct sigwalk_call_trace java = { env, 0, (struct sigwalk_call_frame *)(trace->at + 1) };
	jint room = (jint)((trace->end - trace->at - 1) / TRACE_METHOD_ID_WORDS);
	jint limit = room < (jint)depth + 1 ? room : (jint)depth + 1;

	if (limit <= 0)
		return MARK_TRUNCATED;
	if (!may_enter_vm(context))
		return MARK_NOT_WALKABLE;
	ask_vm(function, &java, limit, context);
	if ((java.num_frames == UNKNOWN_JAVA || java.num_frames == NOT_WALKABLE_JAVA) &&
	    leaves->count > 0 && leaves->end == MARK_UNKNOWN_CODE)
		ask_vm_from(function, &java, limit, context, &leaves->beyond);
	if (java.num_frames == 0)
		return leaves->end;
	if (java.num_frames < 0)
		return java.num_frames > -(jint)ARRAY_COUNT(error_marks)
			       ? error_marks[-java.num_frames]
			       : MARK_NOT_WALKABLE;
	/* Nothing says where among a whole native stack the Java frames belong. */
	if (leaves->end == MARK_NONE)
		trace->at = leaves->after_first;
	else if (leaves->end != MARK_UNKNOWN_CODE)
		trace_put(trace, TRACE_MARK, leaves->end);
	if (!put_java_frames(&java, trace))
		return MARK_FROZEN;
	return java.num_frames == limit ? MARK_TRUNCATED : MARK_NONE;
}

static enum trace_mark put_stack(const ucontext_t *context, unsigned depth, struct trace *trace)
{
	struct leaves leaves = { .beyond = frame_interrupted(context) };
	/* Pairs with call_open's store. */
	call_fn *function = atomic_load_explicit(&call_shared.function, memory_order_acquire);

	guard_allow_trap(&leaves.guard, &context->uc_sigmask);
	leaves.end = put_leaves(&leaves, depth, trace);
	if (!function)
		return leaves.end == MARK_UNKNOWN_CODE ? MARK_VM_STARTING : leaves.end;
	if (leaves.end == MARK_TRUNCATED || (!leaves.end && !call_shared.stacks_are_separate))
		return leaves.end;

	JNIEnv *env = current_env(&leaves.guard);

	return env ? put_java(function, env, &leaves, context, depth, trace) : leaves.end;
}

void asgct_walk(const ucontext_t *context, unsigned depth, struct trace *trace)
{
	if (trace->at == trace->end)
		return;
	/* Keep a word for the closing mark. */
	trace->end--;

	enum trace_mark mark = put_stack(context, depth, trace);

	trace->end++;
	if (mark)
		trace_put(trace, TRACE_MARK, mark);
}
