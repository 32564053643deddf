#include "cli/launch.h"

#include "cli/attach/client.h"
#include "cli/cli.h"
#include "cli/collector.h"
#include "cli/daemon.h"
#include "cli/environment.h"
#include "control/channel.h"
#include "platform/base/array.h"
#include "platform/os/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define FLUSH_TIMEOUT (2 * SECOND)

enum {
	EXIT_CANNOT_RUN = 126,
	EXIT_NOT_FOUND = 127,
};

struct launch {
	char **command;
	struct options *options;
	struct program program;
	char library[PATH_MAX];
	sigset_t awaited;
	struct daemon_watch watch;
	/* As we found them, for the command. */
	sigset_t mask;
	struct sigaction on_child;
};

/* A fault of our own still kills us, since the kernel unblocks it. A terminal's own checks need the
 * two that are left out. */
static void take_signals(struct launch *launch)
{
	static const int stops[] = { SIGTTIN, SIGTTOU };

	sigfillset(&launch->awaited);
	for (size_t i = 0; i < ARRAY_COUNT(stops); i++)
		sigdelset(&launch->awaited, stops[i]);
	sigprocmask(SIG_BLOCK, &launch->awaited, &launch->mask);
	/* While it is ignored there is no status to wait for. */
	sigaction(SIGCHLD, &(struct sigaction){ .sa_handler = SIG_DFL }, &launch->on_child);
}

/* Writes to `failure` only if the command could not be run. */
static _Noreturn void become_command(struct launch *launch, int failure)
{
	struct error error;
	int err = environment_prepare(launch->library, launch->options, &launch->program,
				      &launch->command, &error);

	sigaction(SIGCHLD, &launch->on_child, NULL);
	sigprocmask(SIG_SETMASK, &launch->mask, NULL);
	if (!err) {
		execvp(launch->command[0], launch->command);
		err = error_from_errno(&error, "cannot run %s", launch->command[0]);
	}
	cli_say("%s", error.text);
	(void)!write(failure, "", 1);
	_exit(err == -ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN);
}

static pid_t spawn(struct launch *launch, bool *is_running, struct error *error)
{
	int failure[2];
	char byte;

	if (pipe2(failure, O_CLOEXEC) != 0)
		return error_from_errno(error, "cannot run %s", launch->command[0]);

	pid_t pid = fork();

	if (pid == 0)
		become_command(launch, failure[1]);
	if (pid < 0)
		pid = error_from_errno(error, "cannot run %s", launch->command[0]);
	close(failure[1]);
	*is_running = read(failure[0], &byte, 1) == 0;
	close(failure[0]);
	return pid;
}

/* The signal may kill it on the spot. */
static void ask_for_newest_samples(pid_t pid)
{
	struct process process;
	struct error unused;

	if (process_open(&process, pid, &unused))
		return;

	int socket = process.state == 'T' ? -1 : client_connect(&process, &unused);

	if (socket >= 0) {
		channel_set_timeout(socket, FLUSH_TIMEOUT);
		client_ask(socket, &(struct client_request){ WIRE_FLUSH, .text = "" }, NULL, NULL,
			   &unused);
		close(socket);
	}
	process_close(&process);
}

/* A terminal signals the whole process group itself, but hangs up only on its session's leader. */
static bool is_for_us_alone(const siginfo_t *info, pid_t child)
{
	if (info->si_signo == SIGCHLD)
		return false;
	if (info->si_code == SI_KERNEL)
		return info->si_signo == SIGALRM ||
		       (info->si_signo == SIGHUP && getsid(0) == getpid());
	return info->si_pid != child && info->si_pid != getpid();
}

/* Only those that may kill are worth the wait. */
static void forward(const siginfo_t *info, pid_t child)
{
	if (info->si_signo != SIGCONT && info->si_signo != SIGTSTP)
		ask_for_newest_samples(child);
	if (info->si_code == SI_QUEUE)
		sigqueue(child, info->si_signo, info->si_value);
	else
		kill(child, info->si_signo);
}

/* As the signal would have, so that a shell sees its job stop. */
static void stop_too(void)
{
	sigset_t stop;

	sigemptyset(&stop);
	sigaddset(&stop, SIGTSTP);
	raise(SIGTSTP);
	sigprocmask(SIG_UNBLOCK, &stop, NULL);
	sigprocmask(SIG_BLOCK, &stop, NULL);
}

/* Until a time of CLOCK_MONOTONIC, or with zero for ever. */
static bool await_signal(const sigset_t *awaited, uint64_t until_ns, siginfo_t *info)
{
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC), ns = until_ns > now_ns ? until_ns - now_ns : 0;
	struct timespec timeout = { (time_t)(ns / SECOND), (long)(ns % SECOND) };

	return sigtimedwait(awaited, info, until_ns ? &timeout : NULL) >= 0;
}

/* Leaves the child a zombie, whose CPU time can still be read. */
static void forward_signals_until_end(struct launch *launch, pid_t child)
{
	siginfo_t ended = { 0 }, info;
	uint64_t look_ns = daemon_look(&launch->watch);

	while (waitid(P_PID, (id_t)child, &ended, WEXITED | WNOHANG | WNOWAIT) == 0 &&
	       !ended.si_pid) {
		if (look_ns && clock_ns(CLOCK_MONOTONIC) >= look_ns)
			look_ns = daemon_look(&launch->watch);
		if (!await_signal(&launch->awaited, look_ns, &info))
			continue;
		if (is_for_us_alone(&info, child))
			forward(&info, child);
		if (info.si_signo == SIGTSTP)
			stop_too();
	}
}

static uint64_t nanoseconds_in(struct timeval time)
{
	return (uint64_t)time.tv_sec * SECOND + (uint64_t)time.tv_usec * MICROSECOND;
}

/* Only the system call itself gives the usage of a child that stays a zombie. */
static struct family_usage usage_of(pid_t child)
{
	struct rusage tree = { 0 };
	siginfo_t info;
	clockid_t clock;

	syscall(SYS_waitid, P_PID, child, &info, WEXITED | WNOHANG | WNOWAIT, &tree);
	return (struct family_usage){
		.own = clock_getcpuclockid(child, &clock) == 0 ? clock_ns(clock) : 0,
		.with_descendants = nanoseconds_in(tree.ru_utime) + nanoseconds_in(tree.ru_stime),
	};
}

/* A shell tells death by a signal from an exit status, and stops a loop only for the first. */
static int end_as(int status)
{
	sigset_t fatal;

	if (!WIFSIGNALED(status))
		return WEXITSTATUS(status);
	prctl(PR_SET_DUMPABLE, 0); /* the core that matters is the command's */
	signal(WTERMSIG(status), SIG_DFL);
	sigemptyset(&fatal);
	sigaddset(&fatal, WTERMSIG(status));
	sigprocmask(SIG_UNBLOCK, &fatal, NULL);
	raise(WTERMSIG(status));
	return 128 + WTERMSIG(status);
}

/* False if there ought to be a profile and is none. */
static bool finish(const struct launch *launch, struct collector *collector, pid_t child)
{
	struct error error;
	int err = collector_finish(collector, usage_of(child), &error);

	if (err != -ENODATA)
		return cli_status(err, &error) == EXIT_SUCCESS;
	cli_say("no profile: %s %s", launch->command[0],
		launch->program.obstacle ? "could not be profiled"
					 : "ended before the profiler had started in it");
	return false;
}

int launch(char **command, struct options *options, struct family_style style)
{
	struct launch launch = { .command = command, .options = options };
	struct collector *collector = NULL;
	struct error error;
	bool is_running = false;
	int status = 0;
	int err = cli_find_library(launch.library, &error);

	if (!err)
		err = collector_open(options, style, &collector, &error);
	if (err)
		return cli_status(err, &error);
	program_inspect(command[0], &launch.program);
	if (launch.program.obstacle)
		cli_say("%s %s. Only the programs that it starts can be profiled",
			launch.program.path, launch.program.obstacle);
	take_signals(&launch);

	pid_t child = spawn(&launch, &is_running, &error);

	if (child < 0)
		return cli_status(child, &error);
	if (is_running)
		cli_status(collector_start(collector, child, &error), &error);
	launch.watch.command = child;
	forward_signals_until_end(&launch, child);

	bool has_profile = !is_running || finish(&launch, collector, child);

	daemon_report(&launch.watch, usage_of(child).with_descendants);
	waitpid(child, &status, 0);
	return end_as(status) ?: !has_profile;
}
