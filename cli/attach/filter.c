#include "cli/attach/filter.h"

#include "platform/base/array.h"

#include <errno.h>
#include <linux/seccomp.h>
#include <string.h>

enum {
	GET_FILTER = 0x420c /* PTRACE_SECCOMP_GET_FILTER */
};

/* What loading, sampling and the control channel call. A call that only fails is no harm. */
/* clang-format off */
#define CALLS(X) \
	X(mmap) X(munmap) X(mprotect) X(madvise) X(mremap) X(brk) X(clone) X(clone3) X(rseq) X(exit) \
	X(set_robust_list) X(futex) X(nanosleep) X(clock_nanosleep) X(restart_syscall) X(sched_yield) \
	X(sched_getaffinity) X(getpid) X(gettid) X(geteuid) X(tgkill) X(prctl) X(prlimit64) X(uname) \
	X(getrusage) X(getrandom) X(capget) X(rt_sigaction) X(rt_sigprocmask) X(rt_sigreturn) \
	X(timer_create) X(timer_settime) X(timer_delete) X(clock_gettime) X(clock_getres) \
	X(process_vm_readv) X(openat) X(close) X(close_range) X(read) X(pread64) X(write) X(fstat) \
	X(newfstatat) X(faccessat) X(readlinkat) X(getdents64) X(lseek) X(fcntl) X(getcwd) X(ppoll) \
	X(socket) X(bind) X(listen) X(accept4) X(getsockopt) X(setsockopt) X(sendmsg) X(recvmsg) \
	X(sendto) X(recvfrom) X(shutdown) X(chdir) X(umask) TRACED_OLD_CALLS(X)
/* clang-format on */

/* What is known of the accumulator on every path to an instruction. */
struct knowledge {
	bool is_reached, is_known;
	uint32_t value;
};

static void reach(struct knowledge *at, size_t count, size_t index, struct knowledge state)
{
	if (index >= count)
		return;
	state.is_known &=
		!at[index].is_reached || (at[index].is_known && at[index].value == state.value);
	at[index] = state;
}

static bool holds(const struct sock_filter *jump, uint32_t value)
{
	switch (BPF_OP(jump->code)) {
	case BPF_JEQ:
		return value == jump->k;
	case BPF_JGT:
		return value > jump->k;
	case BPF_JGE:
		return value >= jump->k;
	default:
		return value & jump->k;
	}
}

static bool kills(const struct sock_filter *exit)
{
	uint32_t action = exit->k & SECCOMP_RET_ACTION_FULL;

	return BPF_RVAL(exit->code) != BPF_K || (int32_t)action < (int32_t)SECCOMP_RET_ERRNO;
}

/* Jumps lead only forward, so one pass follows every path. */
bool filter_may_kill(const struct sock_filter *program, size_t count, long number)
{
	static struct knowledge at[BPF_MAXINSNS];

	memset(at, 0, count * sizeof(*at));
	at->is_reached = true;
	for (size_t i = 0; i < count; i++) {
		const struct sock_filter *next = &program[i];
		struct knowledge state = at[i];
		bool is_decided = state.is_known && BPF_SRC(next->code) == BPF_K;

		if (!state.is_reached)
			continue;
		if (BPF_CLASS(next->code) == BPF_RET) {
			if (kills(next))
				return true;
		} else if (next->code == (BPF_ALU | BPF_DIV | BPF_X)) {
			/* A division by zero returns zero, which is SECCOMP_RET_KILL_THREAD. */
			return true;
		} else if (next->code == (BPF_JMP | BPF_JA)) {
			reach(at, count, i + 1 + next->k, state);
		} else if (BPF_CLASS(next->code) == BPF_JMP) {
			if (!is_decided || holds(next, state.value))
				reach(at, count, i + 1 + next->jt, state);
			if (!is_decided || !holds(next, state.value))
				reach(at, count, i + 1 + next->jf, state);
		} else {
			state.is_known = next->code == (BPF_LD | BPF_W | BPF_ABS) &&
					 next->k <= offsetof(struct seccomp_data, arch);
			state.value = next->k ? TRACED_AUDIT_ARCH : (uint32_t)number;
			reach(at, count, i + 1, state);
		}
	}
	return false;
}

/* NULL if there is none. */
static const char *deadly_call(const struct sock_filter *program, size_t count)
{
	static const struct {
		long number;
		const char *name;
	} calls[] = {
#define ROW(name) { __NR_##name, #name },
		CALLS(ROW)
	};

	for (size_t i = 0; i < ARRAY_COUNT(calls); i++)
		if (filter_may_kill(program, count, calls[i].number))
			return calls[i].name;
	return NULL;
}

int filter_check(const struct process *process, const struct tracee *tracee, struct error *error)
{
	static struct sock_filter program[BPF_MAXINSNS];
	struct process_thread theirs, ours;
	const char *deadly = NULL;
	uintptr_t index = 0;

	if (!process_read_thread(tracee->tid, &theirs) || !theirs.seccomp_mode)
		return 0;
	for (long count; !deadly && (count = traced_ask(GET_FILTER, tracee->tid, index,
							(uintptr_t)program)) > 0;
	     index++)
		deadly = deadly_call(program, (size_t)count);
	if (deadly || theirs.seccomp_mode == SECCOMP_MODE_STRICT)
		return error_set(
			error, EPERM,
			"process %d has a seccomp filter that might kill it for %s: let the "
			"filter allow that call, or make it fail instead",
			process->pid, deadly ?: "any call");
	/* As in one container, whose filter we are living under. */
	if (index > 0 || (process_read_thread(0, &ours) && ours.seccomp_mode &&
			  ours.seccomp_filters == theirs.seccomp_filters))
		return 0;
	return error_set(
		error, EPERM,
		"process %d has a seccomp filter that might kill it: run sigwalk as root "
		"with CAP_SYS_ADMIN and no filter of its own, so that it can read that one",
		process->pid);
}
