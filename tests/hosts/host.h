/* host.h - for programs that check, from the inside, that being profiled does them no harm.
 * The first argument names a scenario; a failed expectation ends the program with status 1. */
#pragma once

#include "platform/base/array.h"
#include "platform/os/clock.h"

#include <errno.h>
#include <glob.h>
#include <limits.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

/* A function that the profile must show under its own name. */
#define FRAME __attribute__((noinline))

#define expect(condition)                                                                          \
	((condition) ? (void)0                                                                     \
		     : (fprintf(stderr, "%s:%d: expected %s\n", __FILE__, __LINE__, #condition),   \
			_exit(1)))

struct scenario {
	const char *name;
	void (*run)(void);
};

static inline int run_scenario(const char *name, const struct scenario *scenarios, size_t count)
{
	for (size_t i = 0; name && i < count; i++) {
		if (strcmp(name, scenarios[i].name) == 0) {
			scenarios[i].run();
			return 0;
		}
	}
	fputs("no such scenario\n", stderr);
	return 2;
}

static inline void burn(uint64_t cpu_ns)
{
	uint64_t end = clock_ns(CLOCK_THREAD_CPUTIME_ID) + cpu_ns, used;

	/* Reading its CPU clock lets the kernel preempt a thread just before the tick that would
	 * sample it, so the spinning goes by the wall clock. */
	while ((used = clock_ns(CLOCK_THREAD_CPUTIME_ID)) < end)
		for (uint64_t until = clock_ns(CLOCK_MONOTONIC) + end - used;
		     clock_ns(CLOCK_MONOTONIC) < until;)
			for (volatile int i = 0; i < 30000; i++)
				;
}

/* Returns how often it was woken early. */
static inline unsigned sleep_for(uint64_t ns)
{
	struct timespec end = clock_timespec(clock_ns(CLOCK_MONOTONIC) + ns);
	unsigned wakes = 0;

	while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &end, NULL) == EINTR)
		wakes++;
	return wakes;
}

static inline pthread_t spawn(void *(*run)(void *), void *argument, size_t stack_size)
{
	pthread_attr_t attributes;
	pthread_t thread;

	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, stack_size ? stack_size : 128 << 10);
	expect(pthread_create(&thread, &attributes, run, argument) == 0);
	pthread_attr_destroy(&attributes);
	return thread;
}

static inline bool has_option(const char *text)
{
	const char *options = getenv("SIGWALK_OPTIONS");

	return options && strstr(options, text);
}

/* In the descriptor table of the consumer's thread, which is not ours. */
static inline unsigned perf_descriptors(void)
{
	unsigned count = 0;
	char path[PATH_MAX];
	glob_t found;

	expect(glob("/proc/self/task/*/comm", 0, NULL, &found) == 0);
	for (size_t i = 0; i < found.gl_pathc; i++) {
		FILE *comm = fopen(found.gl_pathv[i], "r");
		bool is_consumer = comm && fgets(path, 32, comm) && strcmp(path, "sigwalk\n") == 0;

		if (comm)
			fclose(comm);
		for (int number = 0; is_consumer && number < 300; number++) {
			char target[64] = "";

			snprintf(path, sizeof(path), "%.*sfd/%d",
				 (int)strlen(found.gl_pathv[i]) - 4, found.gl_pathv[i], number);
			count += readlink(path, target, sizeof(target) - 1) > 0 &&
				 strstr(target, "[perf_event]");
		}
	}
	globfree(&found);
	return count;
}

/* Runs until the engine is fully at work on the calling thread, which must be the only busy one. */
static inline void warm_up(void)
{
	do
		burn(20 * MILLISECOND);
	while (has_option("engine=perf") && perf_descriptors() < 2);
	burn(10 * MILLISECOND);
}

/* Has a seccomp filter give that verdict on one system call, and allow the rest. */
static inline void filter_call(unsigned number, unsigned verdict)
{
	struct sock_filter rules[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, verdict),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};

	expect(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
	expect(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
		     &(struct sock_fprog){ ARRAY_COUNT(rules), rules }) == 0);
}
