#include "agent/lifetime.h"

#include "agent/agent.h"
#include "agent/feed.h"
#include "agent/server.h"
#include "os/clock.h"
#include "os/log.h"
#include "os/thread.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#define EXIT_PATIENCE (30 * SECOND)
#define CLIENT_PATIENCE (5 * SECOND)
#define FORK_GRACE (5 * MILLISECOND)

static atomic_bool follows_forks;
static pid_t owner;
/* What a child is yet to start, which its own children need too if it forks again at once. */
static const struct options *_Atomic awaited;

static void on_host_exit(void)
{
	int saved_errno = errno;

	/* A child made by vfork or a bare clone has our memory, but none of our threads. */
	if (getpid() == owner) {
		agent_exit(clock_ns(CLOCK_MONOTONIC) + EXIT_PATIENCE);
		server_close(clock_ns(CLOCK_MONOTONIC) + CLIENT_PATIENCE);
	}
	errno = saved_errno;
}

static void open_channel(void)
{
	struct error error;

	/* Profiling does not need it. */
	if (server_start(&error))
		log_line("%s", error.text);
}

/* Most children only arrange their descriptors and call exec: stay out of their way. */
static void *follow_child(void *unused)
{
	struct timespec grace = clock_timespec(FORK_GRACE);
	const struct options *options = atomic_load(&awaited);
	struct error error;

	pthread_detach(pthread_self());
	nanosleep(&grace, NULL);

	int err = options ? agent_start(options, &error) : 0;

	if (err && err != -ESHUTDOWN)
		log_line("process %d is not profiled: %s", getpid(), error.text);
	atomic_store(&awaited, NULL);
	open_channel();
	return unused;
}

static void after_fork_in_parent(void)
{
	consumer_after_fork(false);
}

static void after_fork_in_child(void)
{
	int saved_errno = errno;
	pthread_t thread;

	owner = getpid();
	consumer_after_fork(true);
	feed_forked();
	server_forked();

	const struct options *followed = agent_forked();

	if (followed)
		atomic_store(&awaited, followed);
	if (atomic_load(&follows_forks))
		thread_start(&thread, "sigwalk-fork", follow_child, NULL);
	errno = saved_errno;
}

static void install_hooks(void)
{
	owner = getpid();
	if (atexit(on_host_exit) != 0 ||
	    pthread_atfork(consumer_before_fork, after_fork_in_parent, after_fork_in_child) != 0)
		log_line("out of memory: there may be no profile at exit");
}

void lifetime_stand_by(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, install_hooks);
	open_channel();
}

int lifetime_start(const struct options *options, struct error *error)
{
	lifetime_stand_by();
	return options->idle ? 0 : agent_start(options, error);
}

int lifetime_start_text(const char *base, const char *text, struct error *error)
{
	struct options *options = malloc(sizeof(*options));

	if (!options)
		return error_from_errno(error, "cannot read the options");
	options_init(options);

	int err = options_parse(options, base, error);

	if (!err)
		err = options_parse(options, text, error);
	if (!err) {
		options_default_out(options);
		err = options_finish(options, error);
	}
	if (!err)
		err = lifetime_start(options, error);
	free(options);
	return err;
}

void lifetime_follow_forks(bool follow)
{
	atomic_store(&follows_forks, follow);
}
