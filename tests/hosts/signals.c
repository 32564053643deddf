/* Programs that depend on what signals do, or do not do. */
#include "platform/os/libc.h"
#include "tests/hosts/host.h"

#include <poll.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>

static volatile sig_atomic_t calls, timer_calls, wrong_masks;
static struct sigaction replaced, at_start[NSIG];

static void on_own_signal(int signo, siginfo_t *info, void *context)
{
	sigset_t mask;

	pthread_sigmask(SIG_BLOCK, NULL, &mask);
	wrong_masks += !sigismember(&mask, SIGPROF) || !sigismember(&mask, SIGHUP) ||
		       sigismember(&mask, SIGTERM);
	if (info->si_code == SI_KERNEL)
		timer_calls++;
	else
		calls++;
	if (replaced.sa_flags & SA_SIGINFO)
		replaced.sa_sigaction(signo, info, context);
}

static void install_own_handler(void)
{
	struct sigaction action = { .sa_sigaction = on_own_signal, .sa_flags = SA_SIGINFO };

	sigaddset(&action.sa_mask, SIGHUP);
	expect(sigaction(SIGPROF, &action, &replaced) == 0);
}

static void before_any_constructor(int argc, char **argv)
{
	for (int signo = 1; signo < NSIG; signo++)
		sigaction(signo, NULL, &at_start[signo]);
	if (argc > 1 && strcmp(argv[1], "handler-before") == 0)
		install_own_handler();
}

__attribute__((section(".preinit_array"),
	       used)) static void (*const early)(int, char **) = before_any_constructor;

FRAME static void burn_beside_own_signals(void)
{
	struct itimerval period = { { 0, 5000 }, { 0, 5000 } }, off = { 0 };

	calls = wrong_masks = 0;
	for (int i = 0; i < 50; i++) {
		burn(2 * MILLISECOND);
		raise(SIGPROF);
	}
	expect(calls == 50 && wrong_masks == 0);
	setitimer(ITIMER_PROF, &period, NULL);
	while (timer_calls < 3)
		burn(MILLISECOND);
	setitimer(ITIMER_PROF, &off, NULL);
}

static void handler_before(void)
{
	warm_up();
	expect(calls == 0);
	burn_beside_own_signals();
}

static bool own_handler_is_installed(void)
{
	struct sigaction action;

	return sigaction(SIGPROF, NULL, &action) == 0 && action.sa_sigaction == on_own_signal;
}

static void handler_after(void)
{
	warm_up();
	install_own_handler();
	burn_beside_own_signals();
	expect(own_handler_is_installed());
}

/* As a runtime does that makes its own system calls. */
static void handler_behind_our_back(void)
{
	struct kernel_sigaction own, found;

	warm_up();
	expect(syscall(SYS_rt_sigaction, SIGPROF, NULL, &own, sizeof(own.mask)) == 0);
	own.handler = on_own_signal;
	own.mask = 1 << (SIGHUP - 1);
	expect(syscall(SYS_rt_sigaction, SIGPROF, &own, NULL, sizeof(own.mask)) == 0);
	do {
		burn(MILLISECOND);
		expect(syscall(SYS_rt_sigaction, SIGPROF, NULL, &found, sizeof(found.mask)) == 0);
	} while (found.handler == on_own_signal);
	burn_beside_own_signals();
}

static void handler_alone(void)
{
	install_own_handler();
	warm_up();
	expect(calls == 0);
	burn_beside_own_signals();
	expect(own_handler_is_installed());
}

static void visible_state(void)
{
	sigset_t before = { 0 }, after = { 0 };

	sigaddset(&before, SIGHUP);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	warm_up();
	errno = EDOM;
	for (int i = 0; i < 100; i++) {
		burn(MILLISECOND);
		expect(*(volatile int *)&errno == EDOM);
	}
	pthread_sigmask(SIG_BLOCK, NULL, &after);
	expect(memcmp(&before, &after, sizeof(before)) == 0);
	for (int signo = 1; signo < NSIG; signo++) {
		struct sigaction action = { 0 };

		sigaction(signo, NULL, &action);
		expect(signo == SIGPROF || action.sa_handler == at_start[signo].sa_handler);
	}
	puts("own output");
	exit(7);
}

static atomic_bool stop;

static void *nap(void *unused)
{
	while (!stop)
		expect(poll(NULL, 0, 1) == 0);
	return unused;
}

/* Most of the CPU time goes into entering and leaving sleeps, where a tick would do harm. */
static void short_sleeps(void)
{
	struct timespec moment = clock_timespec(MICROSECOND);

	warm_up();

	pthread_t napper = spawn(nap, NULL, 0);

	for (int i = 0; i < 1000; i++)
		expect(ppoll(NULL, 0, &moment, NULL) == 0 && nanosleep(&moment, NULL) == 0);
	stop = true;
	pthread_join(napper, NULL);
}

static void mask_ticks(int how)
{
	sigset_t ticks = { 0 };

	sigaddset(&ticks, SIGPROF);
	pthread_sigmask(how, &ticks, NULL);
}

static void exec_unprofiled(void)
{
	warm_up();
	execle("/proc/self/exe", "signals", "unblock", NULL, (char *[]){ NULL });
	expect(!"exec");
}

static void exec_with_tick_pending(void)
{
	warm_up();
	mask_ticks(SIG_BLOCK);
	for (sigset_t pending = { 0 }; !sigismember(&pending, SIGPROF); sigpending(&pending))
		burn(MILLISECOND);
	exec_unprofiled();
}

static void unblock(void)
{
	mask_ticks(SIG_UNBLOCK);
	burn(10 * MILLISECOND);
	puts("alive");
}

/* Copying this many page tables takes many intervals. */
static void slow_fork(void)
{
	size_t size = (size_t)128 << 20;
	char *memory = mmap(NULL, size, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	expect(memory != MAP_FAILED);
	madvise(memory, size, MADV_NOHUGEPAGE);
	memset(memory, 1, size);
	warm_up();
	for (int i = 0, status; i < 5; i++) {
		pid_t child = fork();

		if (child == 0)
			_exit(0);
		expect(waitpid(child, &status, 0) == child && status == 0);
	}
}

static bool blocks_ticks(void)
{
	sigset_t mask;

	pthread_sigmask(SIG_BLOCK, NULL, &mask);
	return sigismember(&mask, SIGPROF);
}

static void end_inside_fork(int signo, siginfo_t *info, void *context)
{
	(void)signo;
	(void)info;
	_exit(!sigismember(&((ucontext_t *)context)->uc_sigmask, SIGPROF));
}

/* No tick may reach the call itself, and nothing else may tell. */
static void fork_on_old_kernel(void)
{
	sigset_t ticks;

	sigemptyset(&ticks);
	sigaddset(&ticks, SIGPROF);
	for (int blocks = 1, status; blocks >= 0; blocks--) {
		pthread_sigmask(blocks ? SIG_BLOCK : SIG_UNBLOCK, &ticks, NULL);

		pid_t child = fork();

		expect(blocks_ticks() == blocks);
		if (child == 0)
			_exit(0);
		expect(waitpid(child, &status, 0) == child && status == 0);
	}
	sigaction(SIGSYS,
		  &(struct sigaction){ .sa_sigaction = end_inside_fork, .sa_flags = SA_SIGINFO },
		  NULL);
	filter_call(SYS_clone, SECCOMP_RET_TRAP);
	fork();
	_exit(2);
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{ "handler-before", handler_before },
		{ "handler-after", handler_after },
		{ "handler-behind-our-back", handler_behind_our_back },
		{ "handler-alone", handler_alone },
		{ "visible-state", visible_state },
		{ "short-sleeps", short_sleeps },
		{ "exec", exec_unprofiled },
		{ "exec-with-tick-pending", exec_with_tick_pending },
		{ "unblock", unblock },
		{ "slow-fork", slow_fork },
		{ "fork-on-old-kernel", fork_on_old_kernel },
	};

	return run_scenario(argv[argc > 0], scenarios, ARRAY_COUNT(scenarios));
}
