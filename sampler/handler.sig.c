#include "sampler/handler.h"

#include "platform/arch/guard.h"
#include "platform/arch/hot.h"
#include "platform/arch/stack.h"
#include "sampler/cpu.h"
#include "sampler/slots.h"
#include "sampler/wall.h"
#include "walker/openj9/layout.h"
#include "walker/openj9/threads.h"
#include "walker/walk.h"

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

struct sampler_shared sampler_shared;
struct host_actions handler_of_host;

void handler_bind(struct thread *thread)
{
	/* A short thread may be gone before anyone asks for its name. */
	syscall(SYS_prctl, PR_GET_NAME, thread->first_name);
	/* Pairs with the acquire in best_name. */
	atomic_store_explicit(&thread->owner, __builtin_thread_pointer(), memory_order_release);
}

/* Our timers carry an address in their thread's slot. */
EVERY_SAMPLE bool handler_is_tick(const siginfo_t *info)
{
	uintptr_t slots = (uintptr_t)relaxed_load(sampler_shared.threads);

	return info->si_code == SI_TIMER && slots &&
	       (uintptr_t)info->si_ptr - slots < MAX_THREADS * sizeof(struct thread);
}

static bool owns_perf_event(const struct thread *thread, int number)
{
	return thread_is_caller(thread) && relaxed_load(thread->perf_number) == number;
}

/* NULL unless the signal is from a perf event of ours. A late tick's number may have passed on. */
static struct thread *thread_of_perf_event(const siginfo_t *info)
{
	uint32_t slots = sampler_shared.slots;
	struct thread *threads = relaxed_load(sampler_shared.threads);

	if ((info->si_code != POLL_IN && info->si_code != POLL_HUP) || info->si_fd < 0 || !slots)
		return NULL;

	uint32_t hint = relaxed_load(sampler_shared.perf_hints[info->si_fd % PERF_HINTS]);

	if (owns_perf_event(&threads[hint], info->si_fd))
		return &threads[hint];
	for (uint32_t slot = 0; slot < slots; slot++)
		if (owns_perf_event(&threads[slot], info->si_fd))
			return &threads[slot];
	return NULL;
}

/* The kernel sets up a frame for each pending signal in turn, so ours may lie on one whose handler
 * has not begun. A walk tells by its context's mask whether it may fault, so that is made true,
 * until our handler returns. */
__attribute__((noinline)) static const ucontext_t *beneath_other_signals(const ucontext_t *context)
{
	const uint64_t faults = 1 << (SIGSEGV - 1) | 1 << (SIGBUS - 1);
	struct guard guard = { 0 };

	for (uintptr_t at; (at = interrupted_context_beneath(context)); context = (void *)at) {
		const ucontext_t *older = (void *)at;

		if (guard_read(&guard, at).failed ||
		    guard_read(&guard, at + KERNEL_CONTEXT_SIZE - sizeof(at)).failed ||
		    !interrupted_has_not_begun(context, older))
			break;
		if (guard_blocks_faults(&context->uc_sigmask) &&
		    !guard_blocks_faults(&older->uc_sigmask))
			syscall(SYS_rt_sigprocmask, SIG_UNBLOCK, &faults, NULL, sizeof(faults));
	}
	return context;
}

EVERY_SAMPLE static struct tick tick_of(struct thread *thread, int signo, const ucontext_t *context)
{
	if (interrupted_context_beneath(context))
		context = beneath_other_signals(context);

	/* A call such as ppoll lets signals in only while it lasts. */
	bool is_masked = guard_mask_of(&context->uc_sigmask) >> (signo - 1) & 1;
	bool was_blocked =
		signo != LIBC_UNBLOCKABLE_SIGNAL && (is_masked || interrupted_sets_mask(context));
	enum thread_blocking unseen = BLOCKING_UNSEEN;

	if (was_blocked &&
	    atomic_compare_exchange_strong(&thread->blocking, &unseen, BLOCKING_SEEN) &&
	    sampler_shared.rings)
		ringbuf_wake(sampler_shared.rings);
	return (struct tick){ context, was_blocked };
}

static void on_timer(const siginfo_t *info, const ucontext_t *context)
{
	uintptr_t offset = (uintptr_t)info->si_ptr % alignof(struct thread);
	struct thread *thread = (struct thread *)((char *)info->si_ptr - offset);

	if (!thread_is_caller(thread)) {
		/* A late tick's slot may have passed to another thread. */
		if (relaxed_load(thread->tid) != syscall(SYS_gettid))
			return;
		handler_bind(thread);
	}

	struct tick tick = tick_of(thread, info->si_signo, context);

	if (offset != WALL_TIMER_OFFSET)
		cpu_on_timer(thread, info, &tick);
	wall_on_signal(thread, &tick);
}

static void on_perf_event(struct thread *thread, int signo, const ucontext_t *context)
{
	struct tick tick = tick_of(thread, signo, context);

	cpu_on_perf(thread, &tick);
	wall_on_signal(thread, &tick);
}

struct delivery {
	const siginfo_t *info;
	const ucontext_t *context;
	struct thread *perf_thread; /* NULL for a timer's */
};

EVERY_SAMPLE __attribute__((noinline)) static void take_tick(void *argument)
{
	const struct delivery *delivery = argument;

	if (delivery->perf_thread)
		on_perf_event(delivery->perf_thread, delivery->info->si_signo, delivery->context);
	else
		on_timer(delivery->info, delivery->context);
}

/* Only the kernel's frame, and these few words, go on a Java stack of OpenJ9's. */
static void take_tick_with_room(struct delivery delivery)
{
	void *top =
		openj9_is_ready() ? openj9_free_machine_stack(&delivery.context->uc_sigmask) : NULL;

	if (top)
		stack_call(take_tick, &delivery, top);
	else
		take_tick(&delivery);
}

/* A host's handler may pass the signal on to the one it replaced, which is ours. The kernel zeroes
 * the padding at the end of a siginfo, so a mark there tells that it has been here before. */
static volatile char *mark_of(siginfo_t *info)
{
	return (char *)(info + 1) - 1;
}

/* Of the signals that `signal` may name, only this one is ignored by default. A perf event's late
 * tick may be past recognising. */
static void take_default_action(int signo, const siginfo_t *info)
{
	if (signo == SIGURG || info->si_code == POLL_IN || info->si_code == POLL_HUP)
		return;
	syscall(SYS_rt_sigaction, signo, &(struct kernel_sigaction){ 0 }, NULL, sizeof(uint64_t));
	syscall(SYS_tgkill, syscall(SYS_getpid), syscall(SYS_gettid), signo);
}

static void call_host(const struct sigaction *host, int signo, siginfo_t *info, void *context)
{
	/* A handler of one argument ignores the other two. */
	if (host && host->sa_handler != SIG_DFL && host->sa_handler != SIG_IGN)
		host->sa_sigaction(signo, info, context);
}

/* Does what the kernel would have done, under the mask that it would have given. */
__attribute__((noinline)) static void sampler_forward(int signo, siginfo_t *info,
						      ucontext_t *context)
{
	static const struct sigaction default_action;
	/* Pairs with remember's exchange. */
	const struct sigaction *host =
		atomic_load_explicit(&handler_of_host.current[signo], memory_order_acquire);
	uint64_t mask, before;

	if (*mark_of(info)) {
		call_host(handler_of_host.displaced[signo], signo, info, context);
		return;
	}
	if (!host || host->sa_handler == SIG_DFL) {
		take_default_action(signo, info);
		return;
	}
	if (host->sa_flags & SA_RESETHAND && host->sa_handler != SIG_IGN)
		handler_of_host.current[signo] = &default_action;
	mask = guard_mask_of(&context->uc_sigmask) | guard_mask_of(&host->sa_mask) |
	       (host->sa_flags & SA_NODEFER ? 0 : UINT64_C(1) << (signo - 1));
	syscall(SYS_rt_sigprocmask, SIG_SETMASK, &mask, &before, sizeof(mask));
	*mark_of(info) = true;
	call_host(host, signo, info, context);
	*mark_of(info) = false;
	syscall(SYS_rt_sigprocmask, SIG_SETMASK, &before, NULL, sizeof(before));
}

/* A handler of the host's has called ours, with arguments that may be null, changed or garbage. No
 * stack is taken from those. */
__attribute__((noinline)) static void pass_along(int signo, siginfo_t *info, void *context)
{
	siginfo_t copy;

	if (signo > 0 && signo < NSIG &&
	    !(guard_copy(&(struct guard){ 0 }, &copy, (uintptr_t)info, sizeof(copy)) &&
	      handler_is_tick(&copy)))
		call_host(handler_of_host.displaced[signo] ?: handler_of_host.current[signo], signo,
			  info, context);
}

/* The pages that every sample needs, which the host has had time to evict. */
static void prefetch(const siginfo_t *info)
{
	__builtin_prefetch(&sampler_shared);
	__builtin_prefetch(info->si_ptr);
	__builtin_prefetch(&slot_table);
	walk_prefetch();
	__builtin_prefetch((void *)__errno_location, 0, 2);
	__builtin_prefetch((void *)sched_getcpu, 0, 2);
	__builtin_prefetch((void *)pthread_getspecific, 0, 2);
	hot_prefetch_code();
	__builtin_prefetch((void *)relaxed_load(sampler_shared.clock), 0, 2);
	__builtin_prefetch(relaxed_load(sampler_shared.rings));
	walk_prefetch_further();
}

EVERY_SAMPLE void sampler_on_signal(int signo, siginfo_t *info, void *context)
{
	bool is_from_kernel = interrupted_is_signal_frame(info, context);

	if (is_from_kernel)
		prefetch(info);

	int saved_errno = errno;
	struct thread *thread = NULL;

	if (!is_from_kernel)
		pass_along(signo, info, context);
	else if (handler_is_tick(info) || (thread = thread_of_perf_event(info)))
		take_tick_with_room((struct delivery){ info, context, thread });
	else
		sampler_forward(signo, info, context);
	errno = saved_errno;
}
