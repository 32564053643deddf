#include "agent/lifetime.h"

#include "os/clock.h"
#include "os/thread.h"

#include <errno.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

/* With the last line's, under a second. */
#define EXIT_PATIENCE (750 * MILLISECOND)
#define LAST_LINE_PATIENCE (100 * MILLISECOND)
#define LONGEST_EXIT (30 * SECOND)
/* Most children only arrange their descriptors and call exec: stay out of their way. */
#define FORK_GRACE (5 * MILLISECOND)
/* Whoever loads the library has this long to say control=off. */
#define CHANNEL_GRACE SECOND

static struct {
	struct engine *_Atomic engine;
	/* The child of a fork keeps these. */
	atomic_bool has_hooks, follows_forks, control_is_off;
} host;

static void on_host_exit(void)
{
	struct engine *engine = host.engine;
	int saved_errno = errno;

	/* A child made by vfork or a bare clone has our memory, but none of our threads. */
	if (engine && engine->runtime.pid == getpid()) {
		stream_close(&engine->stream);
		if (!runtime_await(&engine->busy, EXIT_PATIENCE, LONGEST_EXIT))
			log_line("gave up waiting for the profile, so that the program can exit");
		log_flush(LAST_LINE_PATIENCE);
	}
	errno = saved_errno;
}

/* However it was loaded, the commands can reach it. */
static void *open_channel_soon(void *engine)
{
	thread_sleep(CHANNEL_GRACE);
	server_open(engine);
	return NULL;
}

static void *follow_parent(void *argument)
{
	struct engine *engine = argument;
	const struct options *options = engine->inherited;
	struct error error;
	unsigned id;

	engine->busy++;

	int err = options ? engine_start(engine, options, &id, &error) : 0;

	if (err && err != -ESHUTDOWN)
		log_line("process %d is not profiled: %s", getpid(), error.text);
	engine->inherited = NULL;
	engine->busy--;
	server_open(engine);
	return NULL;
}

/* Not from malloc, which in the child of a fork may be a host's that is still locked. */
static struct engine *new_engine(void)
{
	struct engine *engine = mmap(NULL, sizeof(*engine), PROT_READ | PROT_WRITE,
				     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (engine == MAP_FAILED)
		return NULL;
	engine->runtime.pid = getpid();
	engine->server.is_off = host.control_is_off;
	return engine;
}

static void start_engine(struct engine *engine, uint64_t delay_ns, void *(*first_task)(void *))
{
	sampler_use(&engine->stream.consumer.sampler);
	runtime_start(&engine->runtime, delay_ns, first_task, engine);
}

/* Any lock in it may be held, and anything half changed. Returns the options to follow, which stay
 * where they are. */
static const struct options *abandon(struct engine *engine)
{
	const struct recording *followed = engine->followed;

	host.engine = NULL;
	host.control_is_off = engine->server.is_off;
	runtime_current = NULL;
	stream_abandon(&engine->stream);
	return followed && recording_is_running(followed) ? &followed->options : engine->inherited;
}

/* The only fork hook: the parent waits for nothing. */
static void on_fork_in_child(void)
{
	int saved_errno = errno;
	const struct options *followed = host.engine ? abandon(host.engine) : NULL;
	struct engine *engine = host.follows_forks ? new_engine() : NULL;

	if (engine) {
		engine->inherited = followed;
		host.engine = engine;
		start_engine(engine, FORK_GRACE, follow_parent);
	}
	errno = saved_errno;
}

struct engine *lifetime_engine(void)
{
	struct engine *engine = host.engine;

	if (engine && engine->runtime.pid != getpid())
		abandon(engine);

	struct engine *fresh = host.engine ? NULL : new_engine(), *none = NULL;

	if (fresh && atomic_compare_exchange_strong(&host.engine, &none, fresh)) {
		bool lacks_hooks =
			!atomic_exchange(&host.has_hooks, true) &&
			(atexit(on_host_exit) || pthread_atfork(NULL, NULL, on_fork_in_child));

		start_engine(fresh, 0, open_channel_soon);
		if (lacks_hooks)
			log_line("out of memory: there may be no profile at exit");
	} else if (fresh) {
		munmap(fresh, sizeof(*fresh));
	}
	/* Another thread may be just starting it. */
	while ((engine = host.engine) && runtime_current != &engine->runtime)
		sched_yield();
	return engine;
}

void lifetime_follow_forks(bool follow)
{
	host.follows_forks = follow;
}
