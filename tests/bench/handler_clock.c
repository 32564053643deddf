/* Times any profiler's SIGPROF handler from outside, so that two profilers are measured alike.
 *
 *   cc -O2 -D_GNU_SOURCE -shared -fPIC -o handler_clock.so handler_clock.c -ldl
 *   LD_PRELOAD=./handler_clock.so java -agentpath:... Main
 *
 * At exit it prints one line to stderr: handler_ns calls=N mean=N p50=N p99=N
 * It sees handlers installed through sigaction() with SA_SIGINFO. Kernel delivery is not included.
 */
#include <dlfcn.h>
#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum {
	CAPACITY = 1 << 20
};

typedef void handler_fn(int, siginfo_t *, void *);
typedef int sigaction_fn(int, const struct sigaction *, struct sigaction *);

static handler_fn *_Atomic timed_handler;
static uint32_t durations[CAPACITY];
static atomic_size_t calls;

static uint64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

static void time_handler(int signo, siginfo_t *info, void *context)
{
	uint64_t start = now_ns();

	timed_handler(signo, info, context);

	int saved_errno = errno;
	uint64_t elapsed = now_ns() - start;
	size_t slot = atomic_fetch_add(&calls, 1);

	if (slot < CAPACITY)
		durations[slot] = (uint32_t)elapsed;
	errno = saved_errno;
}

int sigaction(int signo, const struct sigaction *action, struct sigaction *old)
{
	static sigaction_fn *real;

	if (!real)
		real = (sigaction_fn *)dlsym(RTLD_NEXT, "sigaction");
	if (signo != SIGPROF)
		return real(signo, action, old);

	handler_fn *previous = timed_handler;
	struct sigaction wrapped;

	if (action && (action->sa_flags & SA_SIGINFO) && action->sa_handler != SIG_DFL &&
	    action->sa_handler != SIG_IGN) {
		wrapped = *action;
		wrapped.sa_sigaction = time_handler;
		timed_handler = action->sa_sigaction;
		action = &wrapped;
	}
	int result = real(signo, action, old);

	if (result == 0 && old && old->sa_sigaction == time_handler)
		old->sa_sigaction = previous;
	return result;
}

static int compare(const void *left, const void *right)
{
	uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;

	return (a > b) - (a < b);
}

__attribute__((destructor)) static void report(void)
{
	size_t count = atomic_exchange(&calls, CAPACITY);
	uint64_t total = 0;

	if (count > CAPACITY)
		count = CAPACITY;
	if (count == 0)
		return;
	qsort(durations, count, sizeof(durations[0]), compare);
	for (size_t i = 0; i < count; i++)
		total += durations[i];
	fprintf(stderr, "handler_ns calls=%zu mean=%lu p50=%u p99=%u\n", count,
		(unsigned long)(total / count), durations[count / 2], durations[count * 99 / 100]);
}
