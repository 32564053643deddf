/* tracee.h - one thread of another process, under ptrace, which notices only that time has passed.
 *
 * A stop cuts some system calls short, so they are made again or finished. Registers are saved and
 * restored only at a pause, since at a system call's stop AArch64 hides one.
 * Context: the helper, which blocks SIGCHLD. */
#pragma once

#include "platform/arch/traced.h"

enum tracee_state {
	TRACEE_GONE,
	TRACEE_RUNNING,
	TRACEE_PAUSED,	  /* between two instructions */
	TRACEE_ENTERING,  /* `call` */
	TRACEE_LEAVING,	  /* the same */
	TRACEE_SIGNALLED, /* it gets `signal` when it goes on */
};

struct tracee {
	pid_t tid;
	enum tracee_state state;
	struct traced registers;
	struct traced_call call;
	bool is_in_call;
	bool is_group_stopped;
	int signal;
	uintptr_t breakpoint;
	pid_t child; /* the first thread that it started under PTRACE_O_TRACECLONE */
	/* Another that runs meanwhile. A wait for this one may take its stop, and leaves it there.
	 */
	struct tracee *companion;
	bool has_status;
	int status;
};

/* Deadlines are of CLOCK_MONOTONIC. */

/* Leaves it paused, or returns -errno. Call tracee_release in any case. */
int tracee_seize(struct tracee *tracee, pid_t tid);
void tracee_release(struct tracee *tracee);

/* Lets it run until it enters a system call or reaches its breakpoint. It is then entering or
 * paused. At the deadline it is left running, and this may be called again. */
enum tracee_state tracee_run(struct tracee *tracee, uint64_t deadline_ns);
/* Lets it run to its very next stop, whatever that is. */
enum tracee_state tracee_step(struct tracee *tracee, uint64_t deadline_ns);
/* From any state. A call that it is entering is put off: it is then about to make that. False if
 * it is gone. */
bool tracee_pause(struct tracee *tracee);
/* Lets the call that it is entering go as far as it can without sleeping, and pauses it. */
bool tracee_pause_after_call(struct tracee *tracee);

/* While it is paused, for these two. */
bool tracee_write_registers(struct tracee *tracee, const struct traced *registers);
/* It lasts until the next pause or signal. False if the machine has none to give, or the thread
 * blocks or ignores SIGTRAP, whose action the kernel would then reset. */
bool tracee_break_at(struct tracee *tracee, uintptr_t address);
