/* helper.c - the process that does an injection. A thread that it has borrowed would not survive
 * its death, so it is nobody's child, has no terminal and takes no signal. */
#include "cli/attach/inject.h"
#include "cli/attach/interrupt.h"
#include "platform/os/clock.h"
#include "platform/os/perf_event.h"
#include "platform/os/tasks.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* Longer than it looks for a safe point. */
#define TIMEOUT (20 * SECOND)

enum {
	POLL_MS = 50
};

struct outcome {
	int err;
	struct error error;
};

static int report;

static bool command_is_waiting(void)
{
	return poll(&(struct pollfd){ .fd = report }, 1, 0) == 0;
}

static _Noreturn void help(struct process *process, const char *library)
{
	struct outcome outcome = { 0 };
	sigset_t every;

	sigfillset(&every);
	sigprocmask(SIG_BLOCK, &every, NULL);
	signal(SIGCHLD, SIG_DFL);
	if (setsid() < 0 || fork() != 0)
		_exit(0);
	/* Not a name that `pkill -9 sigwalk` would match. */
	prctl(PR_SET_NAME, "attach-helper");
	/* Whoever reads the command's output would wait for ours to end. */
	for (int fd = 0, nothing = open("/dev/null", O_RDWR); fd <= STDERR_FILENO; fd++)
		if (fd != report && fd != process->directory)
			dup2(nothing, fd);
	/* A breakpoint is a perf event, and the first on a quiet system takes 10 ms or more: better
	 * now than in the process's pause. */
	if (!tasks_is_filtered())
		perf_event_open(&(struct perf_event_attr){ .type = PERF_TYPE_SOFTWARE,
							   .config = PERF_COUNT_SW_DUMMY,
							   .exclude_kernel = 1 },
				0, -1);
	outcome.err = inject(process, library, command_is_waiting, &outcome.error);
	(void)!write(report, &outcome, sizeof(outcome));
	_exit(0);
}

static int await_outcome(int from, pid_t pid, struct error *error)
{
	uint64_t deadline_ns = clock_ns(CLOCK_MONOTONIC) + TIMEOUT;
	struct outcome outcome;

	while (poll(&(struct pollfd){ .fd = from, .events = POLLIN }, 1, POLL_MS) <= 0) {
		if (interrupt_is_pending())
			return error_set(error, EINTR, "interrupted while attaching to process %d",
					 pid);
		if (clock_ns(CLOCK_MONOTONIC) > deadline_ns)
			return error_set(
				error, ETIMEDOUT,
				"process %d is stuck in its loader or in a write: try again "
				"when it has gone on",
				pid);
	}
	if (read(from, &outcome, sizeof(outcome)) != sizeof(outcome))
		return error_set(error, EIO, "the helper that attaches to process %d has died",
				 pid);
	*error = outcome.error;
	return outcome.err;
}

int inject_by_helper(struct process *process, const char *library, struct error *error)
{
	int ends[2];

	if (pipe2(ends, O_CLOEXEC) != 0)
		return error_from_errno(error, "cannot start a helper");

	pid_t child = fork();

	if (child == 0) {
		close(ends[0]);
		report = ends[1];
		help(process, library);
	}

	int err = child < 0 ? error_from_errno(error, "cannot start a helper") : 0;

	close(ends[1]);
	if (!err) {
		waitpid(child, NULL, 0);
		err = await_outcome(ends[0], process->pid, error);
	}
	close(ends[0]);
	return err;
}
