/* Times any profiler's SIGPROF handler from outside, so that two profilers are measured alike.
 *
 *   cc -O2 -D_GNU_SOURCE -shared -fPIC -o handler_clock.so handler_clock.c -ldl
 *   LD_PRELOAD=./handler_clock.so java -agentpath:... Main
 *
 * At exit it prints one line to stderr: handler_ns calls=N mean=N p50=N p99=N
 * If HANDLER_CLOCK_LOG names a file, every `struct call` is written there instead.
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
	CAPACITY = 1 << 20,
	/* A call that took longer may have been preempted, and then counts only its CPU time. */
	SUSPECT_NS = 50000
};

struct call {
	uint64_t start_ns, duration_ns;
};

typedef void handler_fn(int, siginfo_t *, void *);
typedef int sigaction_fn(int, const struct sigaction *, struct sigaction *);

static handler_fn *_Atomic timed_handler;
static struct call timed[CAPACITY];
static atomic_size_t calls;

static uint64_t now_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

static void time_handler(int signo, siginfo_t *info, void *context)
{
	/* The CPU clock takes a system call, so it is read outside of what is timed. */
	uint64_t cpu_start = now_ns(CLOCK_THREAD_CPUTIME_ID);
	uint64_t start = now_ns(CLOCK_MONOTONIC);

	timed_handler(signo, info, context);

	int saved_errno = errno;
	uint64_t elapsed = now_ns(CLOCK_MONOTONIC) - start;
	uint64_t cpu = elapsed > SUSPECT_NS ? now_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_start : elapsed;
	size_t slot = atomic_fetch_add(&calls, 1);

	if (slot < CAPACITY)
		timed[slot] = (struct call){ start, cpu < elapsed ? cpu : elapsed };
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
	const struct call *a = left, *b = right;

	return (a->duration_ns > b->duration_ns) - (a->duration_ns < b->duration_ns);
}

static void write_log(const char *path, size_t count)
{
	FILE *log = fopen(path, "ae");

	if (!log || fwrite(timed, sizeof(timed[0]), count, log) != count || fclose(log) != 0)
		perror(path);
}

static void print_summary(size_t count)
{
	uint64_t total = 0;

	qsort(timed, count, sizeof(timed[0]), compare);
	for (size_t i = 0; i < count; i++)
		total += timed[i].duration_ns;
	fprintf(stderr, "handler_ns calls=%zu mean=%lu p50=%lu p99=%lu\n", count, total / count,
		timed[count / 2].duration_ns, timed[count * 99 / 100].duration_ns);
}

__attribute__((destructor)) static void report(void)
{
	size_t count = atomic_exchange(&calls, CAPACITY);
	const char *log = getenv("HANDLER_CLOCK_LOG");

	if (count > CAPACITY)
		count = CAPACITY;
	if (count > 0 && log)
		write_log(log, count);
	else if (count > 0)
		print_summary(count);
}
