#include "cli/attach/tracee.h"

#include "cli/attach/transfer.h"
#include "platform/os/clock.h"
#include "platform/os/process.h"
#include "platform/os/waiting.h"

#include <errno.h>
#include <signal.h>
#include <sys/param.h>
#include <sys/wait.h>

/* A thread stops only once it can be woken, which in a disk's wait it cannot. */
#define STOP_TIMEOUT (5 * SECOND)
#define WATCH_NS (10 * MILLISECOND)

enum {
	SYSCALL_STOP = SIGTRAP | 0x80,
	EVENT_STOP = 128, /* PTRACE_EVENT_STOP */
	TRAP_BIT = 1 << (SIGTRAP - 1),
};

static bool read_registers(struct tracee *tracee)
{
	return traced_transfer(PTRACE_GETREGSET, tracee->tid, NT_PRSTATUS, &tracee->registers,
			       sizeof(tracee->registers));
}

bool tracee_write_registers(struct tracee *tracee, const struct traced *registers)
{
	tracee->registers = *registers;
	return traced_transfer(PTRACE_SETREGSET, tracee->tid, NT_PRSTATUS, &tracee->registers,
			       sizeof(tracee->registers));
}

static long result_of(const struct tracee *tracee)
{
	return (long)tracee->registers.words[TRACED_RESULT];
}

static void set_result(struct tracee *tracee, long result)
{
	tracee->registers.words[TRACED_RESULT] = (uintptr_t)result;
	tracee_write_registers(tracee, &tracee->registers);
}

static void interrupt(const struct tracee *tracee)
{
	traced_ask(PTRACE_INTERRUPT, tracee->tid, 0, 0);
}

static void resume(struct tracee *tracee)
{
	if (tracee->state == TRACEE_GONE || tracee->state == TRACEE_RUNNING)
		return;
	traced_ask(PTRACE_SYSCALL, tracee->tid, 0, (uintptr_t)tracee->signal);
	tracee->signal = 0;
	tracee->state = TRACEE_RUNNING;
}

static void let_child_go(struct tracee *tracee)
{
	unsigned long child = 0;

	traced_ask(PTRACE_GETEVENTMSG, tracee->tid, 0, (uintptr_t)&child);
	tracee->child = tracee->child ?: (pid_t)child;
	if (child && waitpid((pid_t)child, NULL, __WALL) > 0)
		traced_ask(PTRACE_DETACH, (pid_t)child, 0, 0);
}

static bool is_our_trap(const struct tracee *tracee)
{
	siginfo_t info;

	return tracee->breakpoint &&
	       traced_ask(PTRACE_GETSIGINFO, tracee->tid, 0, (uintptr_t)&info) == 0 &&
	       info.si_signo == SIGTRAP && info.si_code > 0 &&
	       (uintptr_t)info.si_addr == tracee->breakpoint;
}

static enum tracee_state classify(struct tracee *tracee, int status)
{
	if (!WIFSTOPPED(status) || !read_registers(tracee))
		return TRACEE_GONE;
	if (status >> 16 == PTRACE_EVENT_CLONE) {
		let_child_go(tracee);
		traced_ask(PTRACE_SYSCALL, tracee->tid, 0, 0);
		return TRACEE_RUNNING;
	}
	if (status >> 16 == EVENT_STOP) {
		tracee->is_group_stopped = WSTOPSIG(status) != SIGTRAP;
		return TRACEE_PAUSED;
	}
	if (WSTOPSIG(status) != SYSCALL_STOP) {
		tracee->signal = is_our_trap(tracee) ? 0 : WSTOPSIG(status);
		return tracee->signal ? TRACEE_SIGNALLED : TRACEE_PAUSED;
	}
	tracee->is_in_call = !tracee->is_in_call;
	if (tracee->is_in_call)
		tracee->call = traced_call_of(&tracee->registers);
	return tracee->is_in_call ? TRACEE_ENTERING : TRACEE_LEAVING;
}

/* For any thread, since exec changes a thread's id. Zero if none has stopped. */
static pid_t take_status(struct tracee *tracee, int *status)
{
	struct tracee *companion = tracee->companion;

	if (tracee->has_status) {
		tracee->has_status = false;
		*status = tracee->status;
		return tracee->tid;
	}

	pid_t tid = waitpid(-1, status, __WALL | WNOHANG);

	if (!companion || tid != companion->tid)
		return tid;
	companion->has_status = true;
	companion->status = *status;
	return waitpid(-1, status, __WALL | WNOHANG);
}

enum tracee_state tracee_step(struct tracee *tracee, uint64_t deadline_ns)
{
	sigset_t children;

	sigemptyset(&children);
	sigaddset(&children, SIGCHLD);
	for (resume(tracee); tracee->state == TRACEE_RUNNING;) {
		int status;
		pid_t tid = take_status(tracee, &status);
		uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);
		struct timespec rest = clock_timespec(MIN(deadline_ns - now_ns, SECOND));

		if (tid == tracee->tid)
			tracee->state = classify(tracee, status);
		else if (tid > 0) /* a new thread, or ours with the id that exec gave it */
			traced_ask(PTRACE_DETACH, tid, 0, 0);
		else if (tid < 0)
			tracee->state = TRACEE_GONE;
		else if (now_ns >= deadline_ns)
			break;
		else
			sigtimedwait(&children, NULL, &rest);
	}
	return tracee->state;
}

static enum tracee_state step_soon(struct tracee *tracee)
{
	return tracee_step(tracee, clock_ns(CLOCK_MONOTONIC) + STOP_TIMEOUT);
}

/* From the end of a call. A pause comes before any signal. */
static bool pause_here(struct tracee *tracee)
{
	interrupt(tracee);
	return tracee_step(tracee, THREAD_FOR_EVER) == TRACEE_PAUSED;
}

/* The others have done something by the time they fail so. */
static bool was_cut_short(const struct tracee *tracee)
{
	return result_of(tracee) == -EINTR && tracee->call.number != SYS_close &&
	       tracee->call.number != SYS_rt_sigreturn;
}

static bool has_moved_part(const struct tracee *tracee)
{
	return transfer_rest(tracee->tid, &tracee->call, result_of(tracee),
			     &(struct traced_call){ 0 });
}

/* While it is paused after the call. That takes as long as the call would have. */
static void move_the_rest(struct tracee *tracee)
{
	struct traced after = tracee->registers;
	struct traced_call whole = tracee->call, rest;
	long moved = result_of(tracee);

	for (bool goes_on = true; goes_on && transfer_rest(tracee->tid, &whole, moved, &rest);) {
		struct traced again = after;

		traced_prepare_call(&again, after.words[TRACED_PC] - TRACED_SYSCALL_SIZE, &rest);
		tracee_write_registers(tracee, &again);
		while (tracee_step(tracee, THREAD_FOR_EVER) == TRACEE_ENTERING)
			;
		if (tracee->state != TRACEE_LEAVING)
			break;
		moved += MAX(result_of(tracee), 0);
		goes_on = result_of(tracee) == (long)transfer_size_of(&rest);
		goes_on &= pause_here(tracee);
	}
	after.words[TRACED_RESULT] = (uintptr_t)moved;
	tracee_write_registers(tracee, &after);
}

/* While it is leaving a call. A signal that the process ignores wakes a thread that is traced. */
static void mend_call(struct tracee *tracee)
{
	if (was_cut_short(tracee)) {
		set_result(tracee, TRACED_RESTART);
		/* Only on its way to a pause or a signal does the kernel look at that. */
		pause_here(tracee);
	} else if (has_moved_part(tracee) && pause_here(tracee)) {
		move_the_rest(tracee);
	}
}

/* At the first pause. A call that is only likely to be the one is not worth a wrong write. */
static void mend_finished_call(struct tracee *tracee)
{
	if (!traced_finished_call(&tracee->registers, &tracee->call))
		return;
	if (was_cut_short(tracee)) {
		traced_repeat(&tracee->registers, &tracee->call);
		tracee_write_registers(tracee, &tracee->registers);
	} else if (TRACED_KEEPS_ARGUMENTS && has_moved_part(tracee)) {
		move_the_rest(tracee);
	}
}

/* A thread that runs may be about to enter a call, whose arguments the stop would then lose. */
static struct traced_call watch_for_call(pid_t tid)
{
	uint64_t deadline_ns = clock_ns(CLOCK_MONOTONIC) + WATCH_NS;
	struct traced_call call;

	do
		call = process_read_call(tid);
	while (call.number < 0 && clock_ns(CLOCK_MONOTONIC) < deadline_ns);
	return call;
}

int tracee_seize(struct tracee *tracee, pid_t tid)
{
	*tracee = (struct tracee){ .tid = tid };
	if (!TRACED_KEEPS_ARGUMENTS)
		tracee->call = watch_for_call(tid);
	if (traced_ask(PTRACE_SEIZE, tid, 0, PTRACE_O_TRACESYSGOOD) != 0)
		return -errno;
	tracee->state = TRACEE_RUNNING;
	interrupt(tracee);
	if (step_soon(tracee) == TRACEE_RUNNING)
		return -ETIMEDOUT;
	if (tracee->state == TRACEE_PAUSED)
		mend_finished_call(tracee);
	return tracee->state == TRACEE_PAUSED ? 0 : -EAGAIN;
}

bool tracee_break_at(struct tracee *tracee, uintptr_t address)
{
	struct process_thread thread;

	if (process_read_thread(tracee->tid, &thread) &&
	    !((thread.blocked | thread.ignored) & TRAP_BIT) &&
	    traced_set_breakpoint(tracee->tid, address))
		tracee->breakpoint = address;
	return tracee->breakpoint;
}

/* It may have reached the breakpoint just as it was stopped for another reason. The trap is then
 * the first signal that it will take, and it would die of that. */
static void remove_breakpoint(struct tracee *tracee)
{
	struct process_thread thread;

	if (!tracee->breakpoint || tracee->state <= TRACEE_RUNNING)
		return;
	traced_set_breakpoint(tracee->tid, 0);
	while (tracee->state == TRACEE_PAUSED &&
	       tracee->registers.words[TRACED_PC] == tracee->breakpoint &&
	       process_read_thread(tracee->tid, &thread) && thread.pending & TRAP_BIT)
		tracee_step(tracee, THREAD_FOR_EVER);
	tracee->breakpoint = 0;
}

enum tracee_state tracee_run(struct tracee *tracee, uint64_t deadline_ns)
{
	for (;;) {
		enum tracee_state state = tracee_step(tracee, deadline_ns);

		if (state == TRACEE_LEAVING)
			mend_call(tracee);
		else if (state == TRACEE_SIGNALLED || state == TRACEE_PAUSED)
			remove_breakpoint(tracee);
		if (state != TRACEE_LEAVING && tracee->state != TRACEE_SIGNALLED)
			return tracee->state;
	}
}

/* Not by the number -1, which a filter may kill for. */
static bool put_call_off(struct tracee *tracee)
{
	struct traced_call call = tracee->call;

	traced_swap_call(tracee->tid, &tracee->registers, SYS_getpid);
	if (tracee_step(tracee, THREAD_FOR_EVER) != TRACEE_LEAVING || !pause_here(tracee))
		return false;
	traced_prepare_call(&tracee->registers,
			    tracee->registers.words[TRACED_PC] - TRACED_SYSCALL_SIZE, &call);
	return tracee_write_registers(tracee, &tracee->registers);
}

bool tracee_pause(struct tracee *tracee)
{
	while (tracee->state != TRACEE_PAUSED && tracee->state != TRACEE_GONE) {
		if (tracee->state == TRACEE_ENTERING) {
			put_call_off(tracee);
			continue;
		}
		/* Any stop takes the place of one that was asked for. */
		interrupt(tracee);
		if (step_soon(tracee) == TRACEE_RUNNING)
			return false;
		if (tracee->state == TRACEE_LEAVING)
			mend_call(tracee);
	}
	remove_breakpoint(tracee);
	return tracee->state == TRACEE_PAUSED;
}

bool tracee_pause_after_call(struct tracee *tracee)
{
	interrupt(tracee);
	if (tracee_step(tracee, THREAD_FOR_EVER) == TRACEE_LEAVING)
		mend_call(tracee);
	return tracee_pause(tracee);
}

/* Only from a pause: letting go wakes the thread, which would end a call that it is entering. */
void tracee_release(struct tracee *tracee)
{
	if (tracee->state != TRACEE_SIGNALLED)
		tracee_pause(tracee);
	if (tracee->state > TRACEE_RUNNING)
		traced_ask(PTRACE_DETACH, tracee->tid, 0, (uintptr_t)tracee->signal);
	tracee->state = TRACEE_GONE;
}
