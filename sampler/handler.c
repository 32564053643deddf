#include "sampler/handler.h"

#include "base/array.h"

#include <errno.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Nothing may cut into a walk and leave by longjmp or cancellation with a ring claimed. Faults
 * stay open, since a blocked one is fatal. sigfillset would omit the cancellation signal. */
static void block_all_but_faults(sigset_t *mask)
{
	static const int faults[] = { SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGSYS };

	memset(mask, 0xff, sizeof(*mask));
	for (size_t i = 0; i < ARRAY_COUNT(faults); i++)
		sigdelset(mask, faults[i]);
}

/* The copy before the last is reused: no handler is still between two of its own instructions
 * after the host has replaced ours twice. */
static void remember(int signo, const struct sigaction *host)
{
	static struct sigaction copies[NSIG][2];
	struct sigaction *copy = &copies[signo][handler_of_host[signo] == copies[signo]];

	*copy = *host;
	/* Pairs with forward's acquire. */
	atomic_store_explicit(&handler_of_host[signo], copy, memory_order_release);
}

int handler_install(int signo)
{
	struct sigaction host, ours = { .sa_sigaction = sampler_on_signal };

	if (sigaction(signo, NULL, &host) != 0)
		return -errno;
	if (host.sa_sigaction == sampler_on_signal && host.sa_flags & SA_SIGINFO)
		return 0;

	bool handles = host.sa_handler != SIG_DFL && host.sa_handler != SIG_IGN;

	/* signal() puts back a handler that it returned, but without its flags. */
	if (!handles || host.sa_sigaction == sampler_on_signal)
		relaxed_store(handler_of_host[signo], NULL);
	else
		remember(signo, &host);
	/* An alternate stack may be too small for us; but a host that asks for it, as Go's runtime
	 * does, has no room elsewhere. */
	ours.sa_flags = SA_SIGINFO | SA_RESTART | (host.sa_flags & SA_ONSTACK);
	block_all_but_faults(&ours.sa_mask);
	return sigaction(signo, &ours, NULL) == 0 ? handles : -errno;
}

/* sigaction() refuses this signal, so this speaks to the kernel. */
bool handler_install_unblockable(void)
{
	struct {
		void (*handler)(int, siginfo_t *, void *);
		unsigned long flags;
		void (*restorer)(void);
		uint64_t mask;
	} action;
	sigset_t mask;

	if (syscall(SYS_rt_sigaction, LIBC_UNBLOCKABLE_SIGNAL, NULL, &action,
		    sizeof(action.mask)) != 0 ||
	    !(action.flags & SA_SIGINFO))
		return false;
	if (action.handler == sampler_on_signal)
		return true;
	remember(LIBC_UNBLOCKABLE_SIGNAL, &(struct sigaction){ .sa_sigaction = action.handler });
	block_all_but_faults(&mask);
	memcpy(&action.mask, &mask, sizeof(action.mask));
	action.handler = sampler_on_signal;
	return syscall(SYS_rt_sigaction, LIBC_UNBLOCKABLE_SIGNAL, &action, NULL,
		       sizeof(action.mask)) == 0;
}
