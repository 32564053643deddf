/* obedient.c - a native host that does what its arguments say, one step after another. */
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static char **steps;
static volatile unsigned long sink;
static int (*start)(const char *), (*stop)(void), (*dump)(const char *);

static long number(void)
{
	return strtol(*steps++, NULL, 10);
}

static double cpu_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

__attribute__((noinline)) static void burn_first(void)
{
	for (double end = cpu_ms() + (double)number(); cpu_ms() < end;)
		for (int i = 0; i < 100000; i++)
			sink += 1;
}

__attribute__((noinline)) static void burn_second(void)
{
	for (double end = cpu_ms() + (double)number(); cpu_ms() < end;)
		for (int i = 0; i < 100000; i++)
			sink += 2;
}

static void run_steps(void);

/* The child takes the steps up to its `exit` or `_exit`; the parent waits, then takes the rest. */
static void step_fork(void)
{
	if (fork() == 0)
		return;
	wait(NULL);
	while (!strstr(*steps++, "exit"))
		;
	steps++;
}

static void step_daemon(void)
{
	if (fork() != 0)
		exit(0);
	setsid();
	if (fork() != 0)
		_exit(0);
	if (chdir("/") != 0)
		abort();
}

static void step_close(void)
{
	closefrom(3);
}

static void step_exec(void)
{
	steps[-1] = "obedient";
	execv("/proc/self/exe", steps - 1);
	abort();
}

static void step_exit(void)
{
	exit((int)number());
}

static void step_quick_exit(void)
{
	_exit((int)number());
}

/* Prints its pid, and waits for a line. */
static void step_pause(void)
{
	char line[16];

	printf("%d\n", getpid());
	fflush(stdout);
	(void)!fgets(line, sizeof(line), stdin);
}

static void step_signals(void)
{
	struct sigaction action;
	sigset_t mask;

	sigprocmask(SIG_BLOCK, NULL, &mask);
	for (int signo = 1; signo < 32; signo++)
		if (signo != SIGPROF && signo != SIGSEGV && signo != SIGBUS &&
		    sigaction(signo, NULL, &action) == 0)
			printf("%d %p %d\n", signo, (void *)action.sa_handler,
			       sigismember(&mask, signo));
}

static void *take_over(void *unused)
{
	run_steps();
	return unused;
}

static void step_pthread_exit(void)
{
	pthread_t thread;

	pthread_create(&thread, NULL, take_over, NULL);
	pthread_exit(NULL);
}

static void exit_on_alarm(int signo)
{
	exit(signo); /* NOLINT: unsafe, and common in real programs */
}

static void step_exit_in_malloc(void)
{
	signal(SIGALRM, exit_on_alarm); /* NOLINT */
	setitimer(ITIMER_REAL, &(struct itimerval){ .it_value.tv_usec = 5000 }, NULL);
	for (;;) {
		void *volatile block = malloc(4000);

		free(block);
	}
}

static void step_load(void)
{
	void *library = dlopen(*steps++, RTLD_NOW);

	start = dlsym(library, "sigwalk_start");
	stop = dlsym(library, "sigwalk_stop");
	dump = dlsym(library, "sigwalk_dump");
}

static void step_start(void)
{
	printf("start %d\n", start(*steps++));
}

static void step_stop(void)
{
	printf("stop %d\n", stop());
}

static void step_dump(void)
{
	printf("dump %d\n", dump(*steps++));
}

static void *cycle(void *options)
{
	while (start(options) == 0 && dump("dump.pb.gz") == 0 && stop() == 0)
		;
	return NULL;
}

/* Starts, dumps and stops on another thread, for as long as the process lives. */
static void step_cycle(void)
{
	pthread_t thread;

	pthread_create(&thread, NULL, cycle, *steps++);
}

static void run_steps(void)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} known[] = {
		{ "first", burn_first },
		{ "second", burn_second },
		{ "fork", step_fork },
		{ "daemon", step_daemon },
		{ "close", step_close },
		{ "exec", step_exec },
		{ "exit", step_exit },
		{ "_exit", step_quick_exit },
		{ "pause", step_pause },
		{ "signals", step_signals },
		{ "pthread_exit", step_pthread_exit },
		{ "exit-in-malloc", step_exit_in_malloc },
		{ "load", step_load },
		{ "start", step_start },
		{ "stop", step_stop },
		{ "dump", step_dump },
		{ "cycle", step_cycle },
		{ NULL, abort },
	};

	while (*steps) {
		const char *name = *steps++;
		size_t i = 0;

		while (known[i].name && strcmp(known[i].name, name) != 0)
			i++;
		known[i].run();
	}
}

int main(int argc, char **argv)
{
	steps = argv + (argc > 0);
	run_steps();
	return 0;
}
