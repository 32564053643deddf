#include "sampler/handler.h"

#include "arch/hot.h"
#include "sampler/cpu.h"
#include "sampler/wall.h"
#include "walker/walk.h"

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

struct sampler_shared sampler_shared;
SIGNAL_SAFE_TLS struct thread *sampler_self;
const struct sigaction *_Atomic handler_of_host[NSIG];

void handler_bind(struct thread *thread)
{
	/* A short thread may be gone before anyone asks for its name. */
	syscall(SYS_prctl, PR_GET_NAME, thread->first_name);
	/* Pairs with the acquire in kernel_name. */
	atomic_store_explicit(&thread->heard, true, memory_order_release);
	sampler_self = thread;
}

/* Our timers carry the address of their thread's slot. */
static bool is_our_timer(const siginfo_t *info)
{
	uintptr_t slots = (uintptr_t)relaxed_load(sampler_shared.threads);

	return info->si_code == SI_TIMER && slots &&
	       (uintptr_t)info->si_ptr - slots < MAX_THREADS * sizeof(struct thread);
}

static bool is_our_perf_event(const siginfo_t *info)
{
	return (info->si_code == POLL_IN || info->si_code == POLL_HUP) && sampler_self &&
	       info->si_fd == relaxed_load(sampler_self->perf_number);
}

static void on_timer(const siginfo_t *info, const ucontext_t *context)
{
	struct thread *thread = info->si_ptr;

	if (thread != sampler_self) {
		/* A late tick's slot may have passed to another thread. */
		if (relaxed_load(thread->tid) != syscall(SYS_gettid))
			return;
		handler_bind(thread);
	}
	if (info->si_timerid != WALL_TIMER_ID)
		cpu_on_timer(thread, 1 + (uint64_t)info->si_overrun, context);
	wall_on_signal(thread, context);
}

static void on_perf_event(const ucontext_t *context)
{
	cpu_on_perf(sampler_self, context);
	wall_on_signal(sampler_self, context);
}

/* A host's handler may pass the signal on to the one it replaced, which is ours. Only then does
 * the same siginfo arrive deeper in the stack. */
static bool comes_back(const siginfo_t *info, uintptr_t frame)
{
	static SIGNAL_SAFE_TLS const siginfo_t *last_info;
	static SIGNAL_SAFE_TLS uintptr_t last_frame;

	if (info == last_info && frame < last_frame)
		return true;
	last_info = info;
	last_frame = frame;
	return false;
}

/* Runs the host's handler under the mask that the kernel would have given it. */
__attribute__((noinline)) static void sampler_forward(int signo, siginfo_t *info,
						      ucontext_t *context)
{
	/* Pairs with remember's release. */
	const struct sigaction *host =
		atomic_load_explicit(&handler_of_host[signo], memory_order_acquire);
	uint64_t mask, wanted, before;

	if (!host || comes_back(info, (uintptr_t)__builtin_frame_address(0)))
		return;
	memcpy(&mask, &context->uc_sigmask, sizeof(mask));
	memcpy(&wanted, &host->sa_mask, sizeof(wanted));
	mask |= wanted | (host->sa_flags & SA_NODEFER ? 0 : UINT64_C(1) << (signo - 1));
	syscall(SYS_rt_sigprocmask, SIG_SETMASK, &mask, &before, sizeof(mask));
	/* A handler of one argument ignores the other two. */
	host->sa_sigaction(signo, info, context);
	syscall(SYS_rt_sigprocmask, SIG_SETMASK, &before, NULL, sizeof(before));
}

/* The pages that every sample needs, which the host has had time to evict. */
static void prefetch(const siginfo_t *info)
{
	__builtin_prefetch(&sampler_shared);
	__builtin_prefetch(info->si_ptr);
	walk_prefetch();
	__builtin_prefetch((void *)__errno_location, 0, 2);
	__builtin_prefetch((void *)sched_getcpu, 0, 2);
	__builtin_prefetch((void *)pthread_getspecific, 0, 2);
	hot_prefetch_code();
}

EVERY_SAMPLE void sampler_on_signal(int signo, siginfo_t *info, void *context)
{
	prefetch(info);

	int saved_errno = errno;

	if (is_our_timer(info))
		on_timer(info, context);
	else if (is_our_perf_event(info))
		on_perf_event(context);
	else
		sampler_forward(signo, info, context);
	errno = saved_errno;
}
