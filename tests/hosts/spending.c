/* Programs that spend their time in known ways, and print the truth. */
#include "tests/hosts/host.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

static void print_truth(const char *name, uint64_t ns)
{
	printf("truth %s %.3f\n", name, (double)ns / MILLISECOND);
}

FRAME static void in_user_mode(void)
{
	burn(20 * MILLISECOND);
}

FRAME static void in_kernel(int zeroes)
{
	static char buffer[1 << 18];

	for (uint64_t end = clock_ns(CLOCK_THREAD_CPUTIME_ID) + 20 * MILLISECOND;
	     clock_ns(CLOCK_THREAD_CPUTIME_ID) < end;)
		for (int i = 0; i < 8; i++)
			expect(read(zeroes, buffer, sizeof(buffer)) > 0);
}

static void half_in_kernel(void)
{
	int zeroes = open("/dev/zero", O_RDONLY);

	warm_up();
	for (int i = 0; i < 25; i++) {
		in_user_mode();
		in_kernel(zeroes);
	}
	print_truth("process", clock_ns(CLOCK_PROCESS_CPUTIME_ID));
}

/* Unlike pthread_sigmask, this leaves no signal open. */
static void set_kernel_mask(uint64_t mask)
{
	expect(syscall(SYS_rt_sigprocmask, SIG_SETMASK, &mask, NULL, sizeof(mask)) == 0);
}

static void *burn_deaf(void *unused)
{
	set_kernel_mask(UINT64_MAX);
	burn(300 * MILLISECOND);
	return unused;
}

/* One thread takes no ticks; another holds them back for many intervals at a time. */
FRAME static void signal_blocked(void)
{
	warm_up();
	pthread_join(spawn(burn_deaf, NULL, 0), NULL);
	for (int i = 0; i < 10; i++) {
		set_kernel_mask(UINT64_MAX);
		burn(50 * MILLISECOND);
		set_kernel_mask(0);
		burn(5 * MILLISECOND);
	}
	print_truth("process", clock_ns(CLOCK_PROCESS_CPUTIME_ID));
}

FRAME static void *burn_in_pool(void *unused)
{
	burn(600 * MILLISECOND);
	return unused;
}

static pthread_t spawn_blocking_all(void *(*run)(void *))
{
	static sigset_t all, before;

	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, &before);

	pthread_t thread = spawn(run, &all, 0);

	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return thread;
}

/* setuid needs every thread to take glibc's own signal. */
static void pool_blocks_signals(void)
{
	pthread_t worker = spawn_blocking_all(burn_in_pool);

	while (pthread_tryjoin_np(worker, NULL) != 0) {
		expect(setuid(getuid()) == 0);
		sleep_for(100 * MILLISECOND);
	}
	print_truth("process", clock_ns(CLOCK_PROCESS_CPUTIME_ID));
}

FRAME static void *burn_briefly(void *unused)
{
	prctl(PR_SET_NAME, "brief");
	burn(50 * MILLISECOND);
	return unused;
}

static void threads_in_turn(void)
{
	for (int i = 0; i < 16; i++)
		pthread_join(spawn(burn_briefly, NULL, 0), NULL);
	print_truth("process", clock_ns(CLOCK_PROCESS_CPUTIME_ID));
}

FRAME static void phase_sleep_long(uint64_t unit_ns)
{
	sleep_for(5 * unit_ns);
}

FRAME static void phase_sleep_short(uint64_t unit_ns)
{
	sleep_for(2 * unit_ns);
}

static void run_for(uint64_t ns)
{
	for (uint64_t end = clock_ns(CLOCK_MONOTONIC) + ns; clock_ns(CLOCK_MONOTONIC) < end;)
		;
}

FRAME static void phase_run(uint64_t unit_ns)
{
	run_for(3 * unit_ns);
}

/* The two sleeps are at the same depth and follow each other at once. */
static void phases(void)
{
	static const char *const names[] = { "phase_sleep_long", "phase_sleep_short", "phase_run" };
	void (*const steps[])(uint64_t) = { phase_sleep_long, phase_sleep_short, phase_run };
	uint64_t spent[ARRAY_COUNT(steps)] = { 0 };

	for (int round = 0; round < 5; round++) {
		for (size_t i = 0; i < ARRAY_COUNT(steps); i++) {
			uint64_t start = clock_ns(CLOCK_MONOTONIC);

			steps[i](50 * MILLISECOND);
			spent[i] += clock_ns(CLOCK_MONOTONIC) - start;
		}
	}
	for (size_t i = 0; i < ARRAY_COUNT(steps); i++)
		print_truth(names[i], spent[i]);
}

static pthread_barrier_t barrier;
static _Atomic uint64_t idle_ns, sleeps;

FRAME static void *wait_idle(void *unused)
{
	uint64_t start = clock_ns(CLOCK_MONOTONIC);
	struct rusage before, after;

	getrusage(RUSAGE_THREAD, &before);
	pthread_barrier_wait(&barrier);
	getrusage(RUSAGE_THREAD, &after);
	sleeps += (uint64_t)(after.ru_nvcsw - before.ru_nvcsw);
	idle_ns += clock_ns(CLOCK_MONOTONIC) - start;
	return unused;
}

static size_t number_from(const char *variable)
{
	const char *text = getenv(variable);

	return text ? strtoul(text, NULL, 10) : 0;
}

static uint64_t cpu_of_others(void)
{
	return clock_ns(CLOCK_PROCESS_CPUTIME_ID) - clock_ns(CLOCK_THREAD_CPUTIME_ID);
}

/* THREADS threads wait while the main one sleeps for SETTLE_MS, then for IDLE_MS, and then runs for
 * BUSY_MS. What the process uses meanwhile, beside the main thread, is the profiler's. */
static void idle_threads(void)
{
	size_t count = number_from("THREADS");
	pthread_t *threads = calloc(count + 1, sizeof(*threads));

	pthread_barrier_init(&barrier, NULL, (unsigned)count + 1);
	for (size_t i = 0; i < count; i++)
		threads[i] = spawn(wait_idle, NULL, 0);
	/* The first samples make the profiler read unwind tables and symbols. */
	run_for(number_from("BUSY_MS") * MILLISECOND / 10);
	sleep_for(number_from("SETTLE_MS") * MILLISECOND);

	uint64_t start = cpu_of_others();

	printf("truth wakes %u\n", sleep_for(number_from("IDLE_MS") * MILLISECOND));
	print_truth("idle_cost", cpu_of_others() - start);
	start = cpu_of_others();
	run_for(number_from("BUSY_MS") * MILLISECOND);
	print_truth("busy_cost", cpu_of_others() - start);
	pthread_barrier_wait(&barrier);
	for (size_t i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
	print_truth("wait_idle", idle_ns);
	printf("truth sleeps %lu\n", (unsigned long)sleeps);
	free(threads);
}

static uint64_t turns_in_a_millisecond;

/* It reads no clock, so that the samples are in the step itself. */
static inline __attribute__((always_inline)) void work_for(uint64_t ns)
{
	for (uint64_t left = turns_in_a_millisecond * ns / MILLISECOND; left > 0; left--)
		__asm__ volatile("");
}

#define STEPS(X) X(1) X(2) X(3) X(4) X(5)
#define DEFINE_STEP(number)                                                                        \
	FRAME __attribute__((aligned(64))) static void step_##number(uint64_t ns)                  \
	{                                                                                          \
		work_for(ns + (number));                                                           \
	}
#define CALL_STEP(number) step_##number(request_ns / 5);
STEPS(DEFINE_STEP)

/* By the quickest of several tries, which no interrupt has lengthened. */
static void calibrate(void)
{
	uint64_t least_ns = UINT64_MAX;

	turns_in_a_millisecond = 1000000;
	for (int tries = 0; tries < 20; tries++) {
		uint64_t start_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);

		step_1(MILLISECOND);

		uint64_t took_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns;

		least_ns = took_ns < least_ns ? took_ns : least_ns;
	}
	turns_in_a_millisecond = turns_in_a_millisecond * MILLISECOND / (least_ns ?: 1);
}

/* For BUSY_MS of CPU time, requests of five equal steps take REQUEST_US. Between them is a sleep of
 * SLEEP_US, or else they come at every tick, which falls in their middle. */
static void requests(void)
{
	uint64_t request_ns = number_from("REQUEST_US") * MICROSECOND, tick_ns = clock_tick_ns();
	uint64_t sleep_ns = number_from("SLEEP_US") * MICROSECOND;

	calibrate();
	while (clock_ns(CLOCK_THREAD_CPUTIME_ID) < number_from("BUSY_MS") * MILLISECOND) {
		STEPS(CALL_STEP)
		sleep_for(sleep_ns
				  ?: tick_ns - (clock_ns(CLOCK_MONOTONIC) + request_ns / 2) %
						       tick_ns);
	}
	print_truth("process", clock_ns(CLOCK_PROCESS_CPUTIME_ID));
}

FRAME static void with_signals_blocked(void)
{
	burn(2300 * MICROSECOND);
}

FRAME static void with_signals_open(void)
{
	burn(2300 * MICROSECOND);
}

static void block_briefly(void (*let_in)(const sigset_t *before))
{
	sigset_t all, before;

	sigfillset(&all);
	for (int i = 0; i < 300; i++) {
		sigprocmask(SIG_BLOCK, &all, &before);
		with_signals_blocked();
		let_in(&before);
		with_signals_open();
	}
	print_truth("process", clock_ns(CLOCK_PROCESS_CPUTIME_ID));
}

static void by_mask(const sigset_t *before)
{
	sigprocmask(SIG_SETMASK, before, NULL);
}

static void by_ppoll(const sigset_t *before)
{
	ppoll(NULL, 0, &(struct timespec){ 0 }, before);
	by_mask(before);
}

static void blocks_briefly(void)
{
	block_briefly(by_mask);
}

static void blocks_until_ppoll(void)
{
	block_briefly(by_ppoll);
}

FRAME static void on_own_timer(int signo)
{
	(void)signo;
}

/* Both fire at the same kernel ticks as ours, and have lower numbers. */
FRAME static void has_own_timers(void)
{
	static const int signals[] = { SIGVTALRM, SIGUSR1 };
	struct timespec period = clock_timespec(MILLISECOND);
	timer_t timer;

	for (size_t i = 0; i < ARRAY_COUNT(signals); i++) {
		struct sigevent event = { .sigev_notify = SIGEV_THREAD_ID,
					  .sigev_signo = signals[i],
					  ._sigev_un._tid = gettid() };

		signal(signals[i], on_own_timer);
		expect(timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &timer) == 0);
		expect(timer_settime(timer, 0, &(struct itimerspec){ period, period }, NULL) == 0);
	}
	burn(500 * MILLISECOND);
	print_truth("process", clock_ns(CLOCK_PROCESS_CPUTIME_ID));
}

static void *take_signal(void *all)
{
	int signo;

	prctl(PR_SET_NAME, "signal-taker");
	expect(sigwait(all, &signo) == 0 && signo == SIGUSR1);
	return NULL;
}

static void signal_thread(void)
{
	pthread_t taker = spawn_blocking_all(take_signal);

	sleep_for(500 * MILLISECOND);
	pthread_kill(taker, SIGUSR1);
	pthread_join(taker, NULL);
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{ "half-in-kernel", half_in_kernel },
		{ "signal-blocked", signal_blocked },
		{ "threads-in-turn", threads_in_turn },
		{ "phases", phases },
		{ "pool-blocks-signals", pool_blocks_signals },
		{ "idle-threads", idle_threads },
		{ "signal-thread", signal_thread },
		{ "requests", requests },
		{ "blocks-briefly", blocks_briefly },
		{ "blocks-until-ppoll", blocks_until_ppoll },
		{ "has-own-timers", has_own_timers },
	};

	return run_scenario(argv[argc > 0], scenarios, ARRAY_COUNT(scenarios));
}
