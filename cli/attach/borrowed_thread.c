#include "cli/attach/borrowed_thread.h"

#include "platform/base/array.h"
#include "platform/os/waiting.h"

#include <errno.h>
#include <signal.h>

enum {
	GET_MASK = 0x420a, /* PTRACE_GETSIGMASK */
	SET_MASK = 0x420b,
};

static bool transfer_mask(const struct borrowed_thread *borrowed, long request, uint64_t *mask)
{
	return traced_ask(request, borrowed->tracee->tid, sizeof(*mask), (uintptr_t)mask) == 0;
}

static bool save_vectors(struct borrowed_thread *borrowed)
{
	static const unsigned sets[] = { TRACED_VECTOR_SETS };

	borrowed->vector_size = 0;
	for (size_t i = 0; !borrowed->vector_size && i < ARRAY_COUNT(sets); i++) {
		borrowed->vector_set = sets[i];
		borrowed->vector_size = traced_vector_size(
			sets[i], borrowed->vectors,
			traced_transfer(PTRACE_GETREGSET, borrowed->tracee->tid, sets[i],
					borrowed->vectors, sizeof(borrowed->vectors)));
	}
	return borrowed->vector_size > 0 && borrowed->vector_size < sizeof(borrowed->vectors);
}

bool borrowed_begin(struct borrowed_thread *borrowed, int open_signal)
{
	struct tracee *tracee = borrowed->tracee;
	uint64_t all = ~(UINT64_C(1) << (open_signal - 1));

	if (!tracee_pause(tracee) || !save_vectors(borrowed) ||
	    !transfer_mask(borrowed, GET_MASK, &borrowed->signal_mask))
		return false;
	borrowed->registers = tracee->registers;
	borrowed->sp = tracee->registers.words[TRACED_SP] - TRACED_RED_ZONE;
	return transfer_mask(borrowed, SET_MASK, &all);
}

void borrowed_end(struct borrowed_thread *borrowed)
{
	struct tracee *tracee = borrowed->tracee;

	if (!tracee_pause(tracee))
		return;
	tracee_write_registers(tracee, &borrowed->registers);
	traced_transfer(PTRACE_SETREGSET, tracee->tid, borrowed->vector_set, borrowed->vectors,
			borrowed->vector_size);
	/* A signal that came meanwhile would have ended its sleep, so it must find it asleep. */
	if (borrowed->was_asleep)
		tracee_run(tracee, THREAD_FOR_EVER);
	transfer_mask(borrowed, SET_MASK, &borrowed->signal_mask);
	if (tracee->state == TRACEE_ENTERING)
		tracee_pause_after_call(tracee);
}

uintptr_t borrowed_push(struct borrowed_thread *borrowed, const void *bytes, size_t size)
{
	borrowed->sp = (borrowed->sp - size) & -(uintptr_t)ARCH_STACK_ALIGNMENT;
	remote_write(borrowed->remote, borrowed->sp, bytes, size);
	return borrowed->sp;
}

static uintptr_t aligned_sp(const struct borrowed_thread *borrowed)
{
	return borrowed->sp & -(uintptr_t)ARCH_STACK_ALIGNMENT;
}

/* It stops at every system call on the way. A hardware breakpoint would be quicker, but one that
 * a virtual machine fails to deliver lets the thread run past the trap and crash. */
static int run_to_trap(struct borrowed_thread *borrowed, uint64_t deadline_ns)
{
	struct tracee *tracee = borrowed->tracee;

	while (tracee_run(tracee, deadline_ns) > TRACEE_RUNNING)
		if (tracee->state == TRACEE_ENTERING &&
		    tracee->registers.words[TRACED_PC] == borrowed->trap + TRACED_SYSCALL_SIZE)
			return 0;
	return tracee->state == TRACEE_GONE ? -ESRCH : -ETIMEDOUT;
}

long borrowed_system_call(struct borrowed_thread *borrowed, struct traced_call call)
{
	struct tracee *tracee = borrowed->tracee;
	struct traced registers = borrowed->registers;

	registers.words[TRACED_SP] = aligned_sp(borrowed);
	traced_prepare_call(&registers, borrowed->trap, &call);
	if (!tracee_pause(tracee) || !tracee_write_registers(tracee, &registers) ||
	    run_to_trap(borrowed, THREAD_FOR_EVER) ||
	    tracee_step(tracee, THREAD_FOR_EVER) != TRACEE_LEAVING)
		return -ESRCH;
	return (long)tracee->registers.words[TRACED_RESULT];
}

void borrowed_start(struct borrowed_thread *borrowed, uintptr_t function,
		    struct traced_call arguments)
{
	struct traced registers = borrowed->registers;

	registers.words[TRACED_SP] = aligned_sp(borrowed) - ARCH_CALL_PUSHES;
	remote_write(borrowed->remote, registers.words[TRACED_SP], &borrowed->trap,
		     ARCH_CALL_PUSHES);
	traced_prepare_function(&registers, borrowed->trap, function, &arguments);
	if (tracee_pause(borrowed->tracee))
		tracee_write_registers(borrowed->tracee, &registers);
}

int borrowed_await(struct borrowed_thread *borrowed, uint64_t deadline_ns, uintptr_t *result)
{
	int err = run_to_trap(borrowed, deadline_ns);

	*result = err ? 0 : traced_returned(&borrowed->tracee->registers);
	return err;
}

uintptr_t borrowed_call(struct borrowed_thread *borrowed, uintptr_t function,
			struct traced_call arguments)
{
	uintptr_t result;

	borrowed_start(borrowed, function, arguments);
	borrowed_await(borrowed, THREAD_FOR_EVER, &result);
	return result;
}
