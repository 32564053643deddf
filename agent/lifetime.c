#include "agent/lifetime.h"

#include "agent/engine/job.h"
#include "platform/os/clock.h"
#include "platform/os/libc.h"
#include "platform/os/thread.h"
#include "sampler/slow_fork.h"

#include <errno.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

/* With the last line's, under a second. */
#define EXIT_TIMEOUT (750 * MILLISECOND)
#define LAST_LINE_TIMEOUT (100 * MILLISECOND)
#define LONGEST_EXIT (30 * SECOND)
/* Most children only arrange their descriptors and call exec: stay out of their way. */
#define FORK_GRACE (5 * MILLISECOND)
/* Whoever loads the library has this long to say control=off. */
#define CHANNEL_GRACE SECOND

enum {
	STATIC_ENGINES = 8
};

static struct {
	struct engine *_Atomic engine;
	/* The child of a fork keeps these. */
	atomic_bool has_hooks, follows_forks, control_is_off;
} host;

void lifetime_end(void)
{
	struct engine *engine = host.engine;
	int saved_errno = errno;

	if (engine && runtime_is_here(&engine->runtime)) {
		stream_close(&engine->stream);
		if (!runtime_await(&engine->busy, EXIT_TIMEOUT, LONGEST_EXIT))
			log_line("gave up waiting for the profile, so that the program can exit");
		log_flush(LAST_LINE_TIMEOUT);
	}
	errno = saved_errno;
}

/* However it was loaded, the commands can reach it. */
static void *open_channel_soon(void *argument)
{
	struct engine *engine = argument;

	if (!thread_wait_for_flag(&engine->runtime.is_stopping,
				  clock_ns(CLOCK_MONOTONIC) + CHANNEL_GRACE))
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
	if (err != -ESHUTDOWN)
		engine->inherited = NULL;
	engine->busy--;
	server_open(engine);
	return NULL;
}

/* Not from malloc, which in the child of a fork may be a host's that is still locked. The first few
 * are static, where a leak checker looks for what is still in use. */
static struct engine *new_engine(void)
{
	static struct engine first[STATIC_ENGINES];
	static atomic_uint count;
	unsigned index = count++;
	struct engine *engine = index < STATIC_ENGINES
					? &first[index]
					: mmap(NULL, sizeof(*engine), PROT_READ | PROT_WRITE,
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
	/* With a new pid namespace for its children, a process can start no thread itself. */
	return followed && (recording_is_running(followed) || followed->subscription.was_cut_short)
		       ? &followed->options
		       : engine->inherited;
}

/* The parent waits for nothing. */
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

	if (engine && !runtime_is_here(&engine->runtime))
		abandon(engine);

	struct engine *fresh = host.engine ? NULL : new_engine(), *none = NULL;

	if (fresh && atomic_compare_exchange_strong(&host.engine, &none, fresh)) {
		bool lacks_hooks = !atomic_exchange(&host.has_hooks, true) &&
				   (atexit(lifetime_end) || slow_fork_protect() ||
				    libc_on_fork(NULL, NULL, on_fork_in_child));

		start_engine(fresh, 0, open_channel_soon);
		if (lacks_hooks)
			log_line("out of memory: there may be no profile at exit");
	}
	/* Another thread may be just starting it. */
	while ((engine = host.engine) && runtime_current != &engine->runtime)
		sched_yield();
	return engine;
}

static int end_lasting_threads(struct engine *engine, const void *unused, struct error *error)
{
	(void)unused;
	(void)error;
	server_close(engine);
	stream_quit(&engine->stream);
	return 0;
}

/* Logs `farewell` first, if there is one. */
static bool end_threads_if_alone(const char *farewell)
{
	struct engine *engine = host.engine;
	int saved_errno = errno;
	struct error error;
	bool pauses = engine && runtime_is_here(&engine->runtime) && !engine->runtime.failure &&
		      !engine->stream.is_closed && runtime_is_alone_with_caller(&engine->runtime);

	if (pauses) {
		if (farewell)
			log_line("the profile of process %d ends here: %s", getpid(), farewell);
		stream_close(&engine->stream);
		if (runtime_await(&engine->busy, EXIT_TIMEOUT, LONGEST_EXIT) &&
		    job_run(engine, end_lasting_threads, "", 0, EXIT_TIMEOUT, &error) == 0) {
			log_flush(LAST_LINE_TIMEOUT);
			runtime_stop(&engine->runtime);
		}
	}
	errno = saved_errno;
	return pauses;
}

bool lifetime_pause(void)
{
	return end_threads_if_alone(NULL);
}

bool lifetime_leave(const char *reason)
{
	return end_threads_if_alone(reason);
}

static int resume(struct engine *engine, const void *unused, struct error *error)
{
	(void)unused;
	(void)error;
	engine_resume(engine);
	follow_parent(engine);
	return 0;
}

void lifetime_resume(void)
{
	struct engine *engine = host.engine;
	int saved_errno = errno;
	struct error error;

	engine->stream.is_closed = false;
	if (engine->runtime.is_stopping)
		runtime_start(&engine->runtime, 0, NULL, NULL);
	job_run(engine, resume, "", 0, EXIT_TIMEOUT, &error);
	errno = saved_errno;
}

void lifetime_follow_forks(bool follow)
{
	host.follows_forks = follow;
}
