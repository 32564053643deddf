#include "sampler/handler.h"

#include "platform/base/array.h"
#include "platform/os/runtime.h"
#include "platform/os/sanitizers.h"
#include "sampler/record.h"

#include <errno.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
	/* The oldest is reused: no handler is still between two of its own instructions after the
	 * host has changed its action so often. */
	COPIES = 4,
	SMALLEST_SIGNAL_FRAME = MAX(2048, sizeof(siginfo_t) + sizeof(ucontext_t)),
};

static const int faults[] = { SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGSYS };

/* Like the kernel's own table, these outlast an engine. */
static struct {
	struct sigaction copies[NSIG][COPIES], displaced[NSIG];
	atomic_uint changes[NSIG];
	void (*_Atomic wrappers[NSIG])(int, siginfo_t *, void *); /* around our handler */
	atomic_bool has_small_stack, needs_its_stacks;
	struct semaphore offered;
} host;

/* Nothing may cut into a walk and leave by longjmp or cancellation with a ring claimed. Faults
 * stay open, since a blocked one is fatal. sigfillset would omit the cancellation signal. */
static void block_all_but_faults(sigset_t *mask)
{
	memset(mask, 0xff, sizeof(*mask));
	for (size_t i = 0; i < ARRAY_COUNT(faults); i++)
		sigdelset(mask, faults[i]);
}

/* Returns the action before it. */
static const struct sigaction *remember(int signo, const struct sigaction *action)
{
	struct sigaction *copy = &host.copies[signo][host.changes[signo]++ % COPIES];

	*copy = *action;
	/* Pairs with sampler_forward's acquire. */
	return atomic_exchange(&handler_of_host.current[signo], copy);
}

static bool handles(const struct sigaction *action)
{
	return action->sa_handler != SIG_DFL && action->sa_handler != SIG_IGN;
}

/* A runtime that switches stacks, as Go's does, has room for a handler only on the alternate one.
 * But one that is kept only for reporting a crash may be too small for us. */
static int stack_flag(void)
{
	return host.has_small_stack && !host.needs_its_stacks ? 0 : SA_ONSTACK;
}

static int put_ours(int signo)
{
	const struct sigaction *theirs = handler_of_host.current[signo];
	struct sigaction ours = { .sa_sigaction = host.wrappers[signo] ?: sampler_on_signal };

	/* No tick arrives inside a system call, so restarting is for the host to choose. */
	ours.sa_flags = SA_SIGINFO | stack_flag() |
			(handles(theirs) ? theirs->sa_flags & SA_RESTART : SA_RESTART);
	block_all_but_faults(&ours.sa_mask);
	return libc_sigaction(signo, &ours, NULL) == 0 ? 0 : -errno;
}

static bool is_ours(int signo, const struct sigaction *action)
{
	return handles(action) && (action->sa_sigaction == sampler_on_signal ||
				   action->sa_sigaction == host.wrappers[signo]);
}

/* A library that wraps handlers, as one that times them does, may wrap ours. It has room for only
 * one for each signal, so that lasts until the host wants the signal too. */
static void offer_to_wrapper(int signo)
{
	struct sigaction action = { .sa_sigaction = sampler_on_signal,
				    .sa_flags = SA_SIGINFO | SA_RESTART };

	block_all_but_faults(&action.sa_mask);
	if (libc_outer_sigaction(signo, &action, NULL) == 0 &&
	    libc_sigaction(signo, NULL, &action) == 0 && handles(&action))
		host.wrappers[signo] = action.sa_sigaction;
}

static bool has_wrapper(void)
{
	return libc_outer_sigaction != libc_sigaction && !sanitizers_may_wrap_handlers();
}

static void *offer_with_libc(void *signo)
{
	offer_to_wrapper((int)(intptr_t)signo);
	thread_post(&host.offered);
	return NULL;
}

/* The wrapper's code cannot run on a bare thread. */
static void offer_from_anywhere(int signo)
{
	if (!thread_is_bare())
		offer_to_wrapper(signo);
	else if (runtime_spawn_with_libc(0, "sigwalk-hook", offer_with_libc,
					 (void *)(intptr_t)signo) == 0)
		thread_wait(&host.offered, THREAD_FOR_EVER);
}

void handler_install_if_wrapped(int signo)
{
	if (has_wrapper())
		handler_install(signo);
}

int handler_install(int signo)
{
	struct sigaction found;

	if (libc_sigaction(signo, NULL, &found) != 0)
		return -errno;
	/* signal() puts back a handler that it returned, but without its flags. */
	if (is_ours(signo, &found))
		return found.sa_flags & SA_SIGINFO ? 0 : put_ours(signo);
	host.wrappers[signo] = NULL;
	if (!handler_of_host.current[signo] && !handles(&found) && has_wrapper())
		offer_from_anywhere(signo);

	const struct sigaction *before = remember(signo, &found);

	if (before && !handler_of_host.displaced[signo]) {
		host.displaced[signo] = *before;
		handler_of_host.displaced[signo] = &host.displaced[signo];
	}
	return put_ours(signo) ?: before && handles(&found);
}

/* sigaction() refuses the unblockable signal, so this speaks to the kernel. */
static bool swap_action(int signo, const struct kernel_sigaction *action,
			struct kernel_sigaction *old)
{
	return syscall(SYS_rt_sigaction, signo, action, old, sizeof(action->mask)) == 0;
}

bool handler_install_unblockable(int usual)
{
	struct kernel_sigaction action;
	sigset_t mask;

	if (!swap_action(LIBC_UNBLOCKABLE_SIGNAL, NULL, &action))
		return false;
	/* The C library has no handler until it needs one, and then replaces ours. glibc's
	 * posix_spawn leaves the signal ignored. */
	if (!action.handler || (void *)action.handler == (void *)SIG_IGN)
		return swap_action(usual, NULL, &action) && action.handler == sampler_on_signal &&
		       swap_action(LIBC_UNBLOCKABLE_SIGNAL, &action, NULL);
	if (!(action.flags & SA_SIGINFO))
		return false;
	if (action.handler == sampler_on_signal && (int)(action.flags & SA_ONSTACK) == stack_flag())
		return true;
	if (action.handler != sampler_on_signal)
		remember(LIBC_UNBLOCKABLE_SIGNAL,
			 &(struct sigaction){ .sa_sigaction = action.handler });
	block_all_but_faults(&mask);
	memcpy(&action.mask, &mask, sizeof(action.mask));
	action.handler = sampler_on_signal;
	action.flags = (action.flags & ~(unsigned long)SA_ONSTACK) | (unsigned long)stack_flag();
	return swap_action(LIBC_UNBLOCKABLE_SIGNAL, &action, NULL);
}

int handler_signal_past(uint64_t blocked_signals, int signal)
{
	bool needs_other = blocked_signals >> (signal - 1) & 1 &&
			   !(blocked_signals >> (LIBC_UNBLOCKABLE_SIGNAL - 1) & 1);

	return needs_other && handler_install_unblockable(signal) ? LIBC_UNBLOCKABLE_SIGNAL
								  : signal;
}

static void refresh_ours(void)
{
	for (int signo = 1; signo < NSIG; signo++) {
		if (!handler_of_host.current[signo])
			continue;
		if (signo == LIBC_UNBLOCKABLE_SIGNAL)
			handler_install_unblockable(SIGPROF);
		else if (handler_install(signo) >= 0)
			put_ours(signo);
	}
}

/* Whether it takes ordinary signals on an alternate stack, and not only those of a crash. */
static bool shows_need_of_stack(int signo, const struct sigaction *action)
{
	for (size_t i = 0; i < ARRAY_COUNT(faults); i++)
		if (signo == faults[i])
			return false;
	return signo != SIGABRT && handles(action) && action->sa_flags & SA_ONSTACK;
}

void handler_note_alternate_stack(const stack_t *stack)
{
	size_t frame_size = getauxval(AT_MINSIGSTKSZ) ?: SMALLEST_SIGNAL_FRAME;
	struct sigaction action;

	if (!stack || stack->ss_flags & SS_DISABLE ||
	    stack->ss_size >= frame_size + 2 * HANDLER_STACK_BYTES || host.has_small_stack)
		return;
	for (int signo = 1; signo < NSIG; signo++)
		if (handler_sigaction(signo, NULL, &action) == 0 &&
		    shows_need_of_stack(signo, &action))
			host.needs_its_stacks = true;
	host.has_small_stack = true;
	refresh_ours();
}

int handler_sigaction(int signo, const struct sigaction *action, struct sigaction *old)
{
	bool is_valid = signo > 0 && signo < NSIG && signo != LIBC_UNBLOCKABLE_SIGNAL;
	const struct sigaction *before = is_valid ? handler_of_host.current[signo] : NULL;

	if (is_valid && action && shows_need_of_stack(signo, action) &&
	    !atomic_exchange(&host.needs_its_stacks, true) && host.has_small_stack)
		refresh_ours();
	if (!before)
		return libc_sigaction(signo, action, old);

	struct sigaction was = *before;

	/* It can have learnt of ours only behind our back, and so means what was there then. */
	if (action && action->sa_sigaction == sampler_on_signal)
		action = handler_of_host.displaced[signo];
	if (action) {
		remember(signo, action);
		host.wrappers[signo] = NULL;
		put_ours(signo);
	}
	if (old)
		*old = was;
	return 0;
}
