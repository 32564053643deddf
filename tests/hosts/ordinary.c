/* Programs that do ordinary things which a profiler can break. Each holds with no profiler too. */
#include "tests/hosts/host.h"

#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <sched.h>
#include <stddef.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

FRAME static void burn_before(void)
{
	burn(450 * MILLISECOND);
}

FRAME static void burn_after(void)
{
	burn(450 * MILLISECOND);
}

static void reset_signals(void)
{
	for (int round = 0; round < 30; round++) {
		for (int signo = 1; signo < NSIG; signo++)
			signal(signo, round % 3 == 1 ? SIG_IGN : SIG_DFL);
		burn(5 * MILLISECOND);
	}
	expect(signal(SIGPROF, SIG_DFL) == SIG_DFL);
	burn_after();
}

static void default_action(void)
{
	burn_before();
	raise(SIGPROF);
}

static volatile sig_atomic_t first_calls, second_calls;
static struct sigaction under_second;

static void first_handler(int signo)
{
	(void)signo;
	first_calls++;
}

static void second_handler(int signo)
{
	second_calls++;
	under_second.sa_handler(signo);
}

static void raise_while_running(int first, int second)
{
	first_calls = second_calls = 0;
	for (int i = 0; i < 20; i++) {
		burn(3 * MILLISECOND);
		raise(SIGPROF);
	}
	expect(first_calls == first && second_calls == second);
}

static void chain_handlers(void)
{
	signal(SIGPROF, first_handler);
	raise_while_running(20, 0);
	sigaction(SIGPROF, &(struct sigaction){ .sa_handler = second_handler }, &under_second);
	raise_while_running(20, 20);
	sigaction(SIGPROF, &under_second, NULL);
	raise_while_running(20, 0);
	burn_after();
}

/* The profiler's own handler, which only the kernel will tell. */
static void call_with_odd_arguments(void)
{
	struct {
		void (*handler)(int, siginfo_t *, void *);
		unsigned long rest[3];
	} action;
	static ucontext_t garbage;
	siginfo_t info = { .si_signo = SIGPROF, .si_code = SI_TIMER };

	signal(SIGPROF, first_handler);
	expect(syscall(SYS_rt_sigaction, SIGPROF, NULL, &action, sizeof(uint64_t)) == 0);
	memset(&garbage, 0x5a, sizeof(garbage));
	action.handler(SIGPROF, NULL, NULL);
	action.handler(SIGPROF, &info, NULL);
	action.handler(SIGPROF, NULL, &garbage);
	action.handler(SIGPROF, &info, &garbage);
	action.handler(SIGPROF, (siginfo_t *)8, (void *)16);
	expect(first_calls == 5);
	burn_after();
}

static void wait_for_all_signals(void)
{
	struct signalfd_siginfo read_info;
	sigset_t all;

	sigfillset(&all);
	burn_before();
	sigprocmask(SIG_BLOCK, &all, NULL);

	int fd = signalfd(-1, &all, SFD_NONBLOCK);

	for (int i = 0; i < 10; i++) {
		burn(10 * MILLISECOND);
		expect(read(fd, &read_info, sizeof(read_info)) < 0 && errno == EAGAIN);
		expect(sigtimedwait(&all, NULL, &(struct timespec){ 0 }) < 0 && errno == EAGAIN);
	}
}

/* As a service manager does, and then runs the command in COMMAND. */
static void kill_for_perf(void)
{
	filter_call(SYS_perf_event_open, SECCOMP_RET_KILL_PROCESS);
	execl("/bin/sh", "sh", "-c", getenv("COMMAND"), NULL);
	expect(!"exec");
}

static void enter_namespaces(void)
{
	burn_before();
	expect(unshare(CLONE_NEWUSER) == 0);
	expect(unshare(-1) < 0 && errno == EINVAL);
	burn_after();
}

/* As a sandbox does before it shuts itself in. */
static void count_threads(void)
{
	struct stat status;

	burn_before();
	expect(fstatat(open("/proc", O_PATH), "self/task/", &status, 0) == 0);
	expect(status.st_nlink == 3);
	burn_after();
	expect(stat("/proc/self/task", &status) == 0 && status.st_nlink == 3);
}

/* Not the peak from getrusage, which includes that of whatever called exec. */
static void lock_memory(void)
{
	char sizes[128] = "";

	burn_before();
	expect(mlockall(MCL_CURRENT | MCL_FUTURE) == 0);
	burn_after();
	sleep_for(1200 * MILLISECOND);

	FILE *file = fopen("/proc/self/statm", "r");

	expect(file && fgets(sizes, sizeof(sizes), file) && fclose(file) == 0);
	printf("truth resident_mib %.1f\n",
	       strtod(strchr(sizes, ' '), NULL) * getpagesize() / (1 << 20));
}

static void *sleep_often(void *count)
{
	struct timespec moment = clock_timespec(MICROSECOND);
	int poller = epoll_create1(0);
	struct epoll_event event;

	/* So that a sleep lasts about as long as entering it does. */
	prctl(PR_SET_TIMERSLACK, 1);
	for (uintptr_t i = 0; i < (uintptr_t)count; i += 2) {
		expect(nanosleep(&moment, NULL) == 0 && ppoll(NULL, 0, &moment, NULL) == 0);
		expect(i % 1000 || epoll_wait(poller, &event, 1, 1) == 0);
	}
	return NULL;
}

FRAME static void million_sleeps(void)
{
	pthread_t threads[8];

	for (size_t i = 0; i < ARRAY_COUNT(threads); i++)
		threads[i] = spawn(sleep_often, (void *)(1000000 / ARRAY_COUNT(threads)), 0);
	for (size_t i = 0; i < ARRAY_COUNT(threads); i++)
		pthread_join(threads[i], NULL);
}

static void sleep_until_told(void)
{
	puts("sleeping");
	fflush(stdout);
	expect(poll(&(struct pollfd){ .fd = STDIN_FILENO, .events = POLLIN }, 1, -1) == 1);
}

/* The kernel then hides where its threads are, even from itself. */
static void sleep_in_private(void)
{
	expect(getuid() != 0 || setuid(65534) == 0);
	expect(prctl(PR_SET_DUMPABLE, 0) == 0);
	expect(sleep_for(500 * MILLISECOND) == 0);
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{ "reset-signals", reset_signals },
		{ "default-action", default_action },
		{ "chain-handlers", chain_handlers },
		{ "odd-arguments", call_with_odd_arguments },
		{ "wait-for-all-signals", wait_for_all_signals },
		{ "kill-for-perf", kill_for_perf },
		{ "enter-namespaces", enter_namespaces },
		{ "count-threads", count_threads },
		{ "lock-memory", lock_memory },
		{ "million-sleeps", million_sleeps },
		{ "sleep-in-private", sleep_in_private },
		{ "sleep-until-told", sleep_until_told },
	};

	return run_scenario(argv[argc > 0], scenarios, ARRAY_COUNT(scenarios));
}
