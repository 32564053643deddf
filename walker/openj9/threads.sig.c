#include "walker/openj9/threads.h"

#include "walker/hotspot/peek.h"
#include "walker/java_trace.h"
#include "walker/openj9/layout.h"

enum {
	/* Below the frame that the thread left for the Java stack. */
	MACHINE_STACK_GAP = 256
};

uintptr_t openj9_current_thread(struct guard *guard)
{
	uintptr_t os_thread = (uintptr_t)pthread_getspecific(openj9.os_thread_key);
	uintptr_t omr_thread = os_thread ? peek(guard, os_thread + openj9.omr_thread_slot) : 0;
	uintptr_t thread = omr_thread ? peek(guard, omr_thread + openj9.omr_vm_thread) : 0;

	return thread && peek(guard, thread + openj9.thread_os) == os_thread ? thread : 0;
}

pid_t openj9_tid_of(struct guard *guard, uintptr_t thread)
{
	return (pid_t)peek(guard, peek(guard, thread + openj9.thread_os) + openj9.os_tid);
}

/* These reads can fault only in a thread that is ending, which has left its Java stack. */
void *openj9_free_machine_stack(const sigset_t *blocked)
{
	struct guard guard = { 0 };

	guard_allow_trap(&guard, blocked);

	uintptr_t thread = openj9_current_thread(&guard), here = (uintptr_t)&guard;
	uintptr_t stack = thread ? peek(&guard, thread + openj9.thread_stack) : 0;

	if (!stack || here < stack || here >= peek(&guard, stack + openj9.stack_end))
		return NULL;

	uintptr_t sp =
		peek(&guard, peek(&guard, thread + openj9.thread_els) + openj9.els_machine_sp);

	return sp ? (void *)((sp - MACHINE_STACK_GAP) & -(uintptr_t)ARCH_STACK_ALIGNMENT) : NULL;
}

static uintptr_t read_reference(struct guard *guard, uintptr_t object, uint32_t offset)
{
	if (!object)
		return 0;
	return openj9.has_compressed_references
		       ? (uintptr_t)peek_u32(guard, object + offset) << openj9.reference_shift
		       : peek(guard, object + offset);
}

/* The collector may move objects under a thread that is in native code, so the way to the text must
 * be the same after it has been copied. */
static uintptr_t find_name(struct guard *guard, uintptr_t thread, uintptr_t *string)
{
	*string = read_reference(guard, peek(guard, thread + openj9.thread_object),
				 openj9.thread_name);
	return read_reference(guard, *string, openj9.string_value);
}

void openj9_put_thread_name(struct guard *guard, uintptr_t thread, struct trace *trace)
{
	uintptr_t string, array = openj9.thread_name ? find_name(guard, thread, &string) : 0;

	if (!array)
		return;

	/* An array's length follows its class. */
	uint32_t length = peek_u32(guard, array + (openj9.has_compressed_references ? 4 : 8));
	struct trace_name name = {
		.size = length < TRACE_NAME_MAX ? (uint16_t)length : TRACE_NAME_MAX,
		.utf16 = peek_u8(guard, string + openj9.string_coder),
		.is_virtual =
			openj9.thread_carrier && peek(guard, thread + openj9.thread_carrier) !=
							 peek(guard, thread + openj9.thread_object),
	};
	uint64_t *item = trace_reserve(trace, 1 + trace_words_for(name.size));

	if (!item)
		return;
	*item = trace_name_word(name);
	if (!guard_copy(guard, item + 1, array + peek(guard, thread + openj9.thread_array_header),
			name.size) ||
	    find_name(guard, thread, &string) != array)
		trace->at = item;
}

uint64_t openj9_thread_id(struct guard *guard, uintptr_t thread)
{
	uintptr_t object =
		thread && openj9.thread_id ? peek(guard, thread + openj9.thread_object) : 0;
	uint64_t id = object ? peek(guard, object + openj9.thread_id) : 0;

	return id && peek(guard, thread + openj9.thread_object) == object ? id : 0;
}
