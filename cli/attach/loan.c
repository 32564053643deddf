#include "cli/attach/loan.h"

#include "platform/base/array.h"
#include "platform/os/waiting.h"

#include <errno.h>
#include <signal.h>

enum {
	GET_MASK = 0x420a, /* PTRACE_GETSIGMASK */
	SET_MASK = 0x420b,
};

static bool transfer_mask(const struct loan *loan, long request, uint64_t *mask)
{
	return traced_ask(request, loan->tracee->tid, sizeof(*mask), (uintptr_t)mask) == 0;
}

static bool save_vectors(struct loan *loan)
{
	static const unsigned sets[] = { TRACED_VECTOR_SETS };

	loan->vector_size = 0;
	for (size_t i = 0; !loan->vector_size && i < ARRAY_COUNT(sets); i++) {
		loan->vector_set = sets[i];
		loan->vector_size = traced_transfer(PTRACE_GETREGSET, loan->tracee->tid, sets[i],
						    loan->vectors, sizeof(loan->vectors));
	}
	return loan->vector_size > 0 && loan->vector_size < sizeof(loan->vectors);
}

bool loan_begin(struct loan *loan, int open_signal)
{
	struct tracee *tracee = loan->tracee;
	uint64_t all = ~(UINT64_C(1) << (open_signal - 1));

	if (!tracee_pause(tracee) || !save_vectors(loan) ||
	    !transfer_mask(loan, GET_MASK, &loan->signal_mask))
		return false;
	loan->registers = tracee->registers;
	loan->sp = tracee->registers.words[TRACED_SP] - TRACED_RED_ZONE;
	return transfer_mask(loan, SET_MASK, &all);
}

void loan_end(struct loan *loan)
{
	struct tracee *tracee = loan->tracee;

	if (!tracee_pause(tracee))
		return;
	tracee_write_registers(tracee, &loan->registers);
	traced_transfer(PTRACE_SETREGSET, tracee->tid, loan->vector_set, loan->vectors,
			loan->vector_size);
	/* A signal that came meanwhile would have ended its sleep, so it must find it asleep. */
	if (loan->was_asleep)
		tracee_run(tracee, THREAD_FOR_EVER);
	transfer_mask(loan, SET_MASK, &loan->signal_mask);
	if (tracee->state == TRACEE_ENTERING)
		tracee_pause_after_call(tracee);
}

uintptr_t loan_push(struct loan *loan, const void *bytes, size_t size)
{
	loan->sp = (loan->sp - size) & -(uintptr_t)ARCH_STACK_ALIGNMENT;
	stranger_write(loan->stranger, loan->sp, bytes, size);
	return loan->sp;
}

static uintptr_t aligned_sp(const struct loan *loan)
{
	return loan->sp & -(uintptr_t)ARCH_STACK_ALIGNMENT;
}

/* It stops at every system call on the way. A hardware breakpoint would be quicker, but one that
 * a virtual machine fails to deliver lets the thread run past the trap and crash. */
static int run_to_trap(struct loan *loan, uint64_t deadline_ns)
{
	struct tracee *tracee = loan->tracee;

	while (tracee_run(tracee, deadline_ns) > TRACEE_RUNNING)
		if (tracee->state == TRACEE_ENTERING &&
		    tracee->registers.words[TRACED_PC] == loan->trap + TRACED_SYSCALL_SIZE)
			return 0;
	return tracee->state == TRACEE_GONE ? -ESRCH : -ETIMEDOUT;
}

long loan_system_call(struct loan *loan, struct traced_call call)
{
	struct tracee *tracee = loan->tracee;
	struct traced registers = loan->registers;

	registers.words[TRACED_SP] = aligned_sp(loan);
	traced_prepare_call(&registers, loan->trap, &call);
	if (!tracee_pause(tracee) || !tracee_write_registers(tracee, &registers) ||
	    run_to_trap(loan, THREAD_FOR_EVER) ||
	    tracee_step(tracee, THREAD_FOR_EVER) != TRACEE_LEAVING)
		return -ESRCH;
	return (long)tracee->registers.words[TRACED_RESULT];
}

void loan_start(struct loan *loan, uintptr_t function, struct traced_call arguments)
{
	struct traced registers = loan->registers;

	registers.words[TRACED_SP] = aligned_sp(loan) - ARCH_CALL_PUSHES;
	stranger_write(loan->stranger, registers.words[TRACED_SP], &loan->trap, ARCH_CALL_PUSHES);
	traced_prepare_function(&registers, loan->trap, function, &arguments);
	if (tracee_pause(loan->tracee))
		tracee_write_registers(loan->tracee, &registers);
}

int loan_await(struct loan *loan, uint64_t deadline_ns, uintptr_t *result)
{
	int err = run_to_trap(loan, deadline_ns);

	*result = err ? 0 : traced_returned(&loan->tracee->registers);
	return err;
}

uintptr_t loan_call(struct loan *loan, uintptr_t function, struct traced_call arguments)
{
	uintptr_t result;

	loan_start(loan, function, arguments);
	loan_await(loan, THREAD_FOR_EVER, &result);
	return result;
}
