#include "platform/os/clock.h"
#include "sampler/sampler.h"
#include "tests/unit/unit.h"

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static struct sampler sampler;
static struct ringbuf *rings;
static uint64_t sampled_ns;
static atomic_uint walks;

static void walk_nothing(const ucontext_t *context, unsigned depth, struct trace *trace)
{
	(void)context;
	trace_put(trace, TRACE_MARK, depth);
	walks++;
}

static void configure(uint64_t interval_ns,
		      void (*walk)(const ucontext_t *, unsigned, struct trace *))
{
	struct sampler_config config = {
		.cpu_interval_ns = interval_ns, .engine = ENGINE_TIMER, .depth = 1, .walk = walk
	};
	struct error error;

	ck_assert_int_eq(sampler_configure(&sampler, &config, &error), 0);
}

static void add_sample(const uint64_t *words, size_t count, void *sum)
{
	(void)count;
	*(uint64_t *)sum += ((const struct sample_header *)words)->amount;
}

static void drain(void)
{
	ringbuf_drain(rings, add_sample, &sampled_ns);
	sampler_maintain(&sampler);
}

static void burn(uint64_t cpu_ns)
{
	for (uint64_t end = clock_ns(CLOCK_THREAD_CPUTIME_ID) + cpu_ns;
	     clock_ns(CLOCK_THREAD_CPUTIME_ID) < end;)
		for (volatile int i = 0; i < 30000; i++)
			;
}

static void mask_ticks(int how)
{
	sigset_t ticks = { 0 };

	sigaddset(&ticks, SIGPROF);
	pthread_sigmask(how, &ticks, NULL);
}

START_TEST(samples_losses_and_unsampled_time_add_up_to_the_process_time)
{
	uint64_t start = clock_ns(CLOCK_PROCESS_CPUTIME_ID);

	configure(100 * MICROSECOND, walk_nothing);
	/* Until the rings are full. */
	while (ringbuf_take_lost(rings, EVENT_COUNT + EVENT_CPU) == 0)
		burn(MILLISECOND);
	mask_ticks(SIG_BLOCK);
	burn(50 * MILLISECOND);
	drain();

	uint64_t used = clock_ns(CLOCK_PROCESS_CPUTIME_ID) - start;
	uint64_t unsampled = sampler_take_unsampled_ns(&sampler, true);

	/* The first tick may stand for more time than had passed. */
	ck_assert_uint_ge(unsampled, 49 * MILLISECOND - clock_tick_ns());
	ck_assert_double_eq_tol(sampled_ns + ringbuf_take_lost(rings, EVENT_CPU) + unsampled, used,
				0.03 * used);
	ck_assert_uint_lt(sampler_take_unsampled_ns(&sampler, true), unsampled / 2);
}
END_TEST

/* Newer kernels drop a deleted timer's signal, so the tick is taken out and put back. */
START_TEST(tick_after_stop_is_harmless)
{
	sigset_t ticks = { 0 };
	siginfo_t tick;

	mask_ticks(SIG_BLOCK);
	configure(100 * MICROSECOND, walk_nothing);
	sigaddset(&ticks, SIGPROF);
	while (sigtimedwait(&ticks, &tick, &(struct timespec){ 0 }) != SIGPROF)
		burn(MILLISECOND);
	configure(0, walk_nothing);
	ck_assert_int_eq(syscall(SYS_rt_tgsigqueueinfo, getpid(), gettid(), SIGPROF, &tick), 0);
	mask_ticks(SIG_UNBLOCK);
	burn(20 * MILLISECOND);
	ck_assert_uint_eq(walks, 0);
}
END_TEST

static void walk_clobbering_errno(const ucontext_t *context, unsigned depth, struct trace *trace)
{
	walk_nothing(context, depth, trace);
	errno = EFAULT;
}

START_TEST(errno_survives_a_walk)
{
	configure(100 * MICROSECOND, walk_clobbering_errno);
	errno = EDOM;
	while (walks < 2)
		burn(MILLISECOND);
	ck_assert_int_eq(*(volatile int *)&errno, EDOM);
}
END_TEST

static volatile sig_atomic_t walking, signals, signals_during_walk;

static void on_host_signal(int signo)
{
	(void)signo;
	signals++;
	signals_during_walk += walking;
}

static void walk_signalled(const ucontext_t *context, unsigned depth, struct trace *trace)
{
	walking = 1;
	raise(SIGUSR1);
	walk_nothing(context, depth, trace);
	walking = 0;
}

/* It might leave by longjmp, and the ring would stay claimed. */
START_TEST(host_handler_waits_until_the_walk_is_over)
{
	signal(SIGUSR1, on_host_signal);
	configure(100 * MICROSECOND, walk_signalled);
	while (signals == 0)
		burn(MILLISECOND);
	ck_assert_int_eq(signals_during_walk, 0);
}
END_TEST

#define LONG_NAME "a name that is longer than the kernel allows"

static void *announce_and_end(void *tid)
{
	*(pid_t *)tid = gettid();
	sampler_thread_started(LONG_NAME, NULL);
	sampler_thread_ending();
	return NULL;
}

START_TEST(name_outlives_its_thread_by_one_drain)
{
	char name[100];
	pthread_t thread;
	pid_t tid;

	configure(SECOND, walk_nothing);
	pthread_create(&thread, NULL, announce_and_end, &tid);
	pthread_join(thread, NULL);
	while (tgkill(getpid(), tid, 0) == 0)
		sched_yield();
	drain();
	ck_assert(sampler_thread_name(&sampler, tid, name, sizeof(name)));
	ck_assert_str_eq(name, LONG_NAME);
	drain();
	ck_assert(!sampler_thread_name(&sampler, tid, name, sizeof(name)));
	ck_assert_uint_eq(sampler_threads(&sampler), 1);
}
END_TEST

START_TEST(renamed_thread_shows_its_new_name)
{
	char name[100];

	sampler_thread_started(LONG_NAME, NULL);
	prctl(PR_SET_NAME, "renamed");
	ck_assert(sampler_thread_name(&sampler, gettid(), name, sizeof(name)));
	ck_assert_str_eq(name, "renamed");
}
END_TEST

START_TEST(thread_that_only_leaves_the_jvm_is_still_sampled)
{
	configure(100 * MICROSECOND, walk_nothing);
	sampler_thread_started("attached", NULL);
	sampler_thread_ending();
	drain();
	drain();
	for (unsigned before = walks; walks == before;)
		burn(MILLISECOND);
	ck_assert_uint_eq(sampler_threads(&sampler), 1);
}
END_TEST

START_TEST(threads_that_end_while_sampling_is_off_leave_nothing)
{
	pthread_t thread;
	pid_t tid;

	pthread_create(&thread, NULL, announce_and_end, &tid);
	pthread_join(thread, NULL);
	ck_assert_uint_eq(sampler_threads(&sampler), 0);
}
END_TEST

static void start(void)
{
	rings = ringbuf_create(2, 64, 16);
	sampler_write_to(rings);
	sampler_use(&sampler);
}

static void stop(void)
{
	configure(0, NULL);
	sampler_thread_ending();
}

void unit_add_tests(TCase *tests)
{
	tcase_add_checked_fixture(tests, start, stop);
	tcase_add_test(tests, samples_losses_and_unsampled_time_add_up_to_the_process_time);
	tcase_add_test(tests, tick_after_stop_is_harmless);
	tcase_add_test(tests, errno_survives_a_walk);
	tcase_add_test(tests, host_handler_waits_until_the_walk_is_over);
	tcase_add_test(tests, name_outlives_its_thread_by_one_drain);
	tcase_add_test(tests, renamed_thread_shows_its_new_name);
	tcase_add_test(tests, thread_that_only_leaves_the_jvm_is_still_sampled);
	tcase_add_test(tests, threads_that_end_while_sampling_is_off_leave_nothing);
}
