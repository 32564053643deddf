/* signal.c - lets the host set, reset and wait for our signal as if it had that to itself. */
#include "agent/hooks/hooks.h"
#include "platform/os/runtime.h"
#include "sampler/handler.h"

#include <errno.h>
#include <unistd.h>

static struct {
	sighandler_t (*signal)(int, sighandler_t);
	sighandler_t (*sysv_signal)(int, sighandler_t);
	int (*sigaltstack)(const stack_t *, stack_t *);
	int (*sigwait)(const sigset_t *, int *);
	int (*sigwaitinfo)(const sigset_t *, siginfo_t *);
	int (*sigtimedwait)(const sigset_t *, siginfo_t *, const struct timespec *);
	int (*signalfd)(int, const sigset_t *, int);
} libc;

/* A child made by vfork has our memory, but actions of its own. */
static bool shares_our_memory_only(void)
{
	const struct runtime *runtime = runtime_current;

	return runtime && !runtime_is_here(runtime);
}

static bool is_taken(int signo)
{
	return signo > 0 && signo < NSIG && handler_of_host.current[signo];
}

static int on_sigaction(int signo, const struct sigaction *action, struct sigaction *old)
{
	if (!action || !is_taken(signo) || !shares_our_memory_only())
		return handler_sigaction(signo, action, old);

	struct sigaction copy = *action;

	handler_sigaction(signo, NULL, old);
	return libc_sigaction(signo, &copy, NULL);
}

static sighandler_t set_handler(int signo, sighandler_t handler, int flags)
{
	struct sigaction action = { .sa_handler = handler, .sa_flags = flags }, old;

	if (handler == SIG_ERR)
		errno = EINVAL;
	return handler == SIG_ERR || on_sigaction(signo, &action, &old) ? SIG_ERR : old.sa_handler;
}

static sighandler_t on_signal(int signo, sighandler_t handler)
{
	return is_taken(signo) ? set_handler(signo, handler, SA_RESTART)
			       : libc.signal(signo, handler);
}

/* What signal() means in strict ISO C. */
static sighandler_t on_sysv_signal(int signo, sighandler_t handler)
{
	return is_taken(signo) ? set_handler(signo, handler, (int)(SA_RESETHAND | SA_NODEFER))
			       : libc.sysv_signal(signo, handler);
}

static int on_sigaltstack(const stack_t *stack, stack_t *old)
{
	int saved_errno = errno;

	handler_note_alternate_stack(stack);
	errno = saved_errno;
	return libc.sigaltstack(stack, old);
}

/* A tick can only have been pending when the wait began, so no time has passed. */
static int on_sigtimedwait(const sigset_t *set, siginfo_t *info, const struct timespec *timeout)
{
	siginfo_t own, *taken = info ?: &own;
	int signo;

	do
		signo = libc.sigtimedwait(set, taken, timeout);
	while (is_taken(signo) && handler_is_tick(taken));
	return signo;
}

static int on_sigwaitinfo(const sigset_t *set, siginfo_t *info)
{
	return on_sigtimedwait(set, info, NULL);
}

static int on_sigwait(const sigset_t *set, int *signo)
{
	int taken;

	do
		taken = on_sigtimedwait(set, NULL, NULL);
	while (taken < 0 && errno == EINTR);
	if (taken < 0)
		return errno;
	*signo = taken;
	return 0;
}

/* Reads cannot be filtered. One that asks for all signals is taken not to mean a profiler's. */
static int on_signalfd(int fd, const sigset_t *set, int flags)
{
	if (!set || !sigismember(set, SIGVTALRM) || !sigismember(set, SIGXFSZ))
		return libc.signalfd(fd, set, flags);

	sigset_t others = *set;

	if (is_taken(SIGPROF))
		sigdelset(&others, SIGPROF);
	return libc.signalfd(fd, &others, flags);
}

const struct import signal_hooks[] = {
	{ "sigaction", on_sigaction, &libc_sigaction },
	{ "signal", on_signal, &libc.signal },
	{ "bsd_signal", on_signal, &libc.signal },
	{ "sysv_signal", on_sysv_signal, &libc.sysv_signal },
	{ "__sysv_signal", on_sysv_signal, &libc.sysv_signal },
	{ "sigaltstack", on_sigaltstack, &libc.sigaltstack },
	{ "sigtimedwait", on_sigtimedwait, &libc.sigtimedwait },
	{ "sigwaitinfo", on_sigwaitinfo, &libc.sigwaitinfo },
	{ "sigwait", on_sigwait, &libc.sigwait },
	{ "signalfd", on_signalfd, &libc.signalfd },
	{ 0 },
};
