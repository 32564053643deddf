#include "agent/lifetime.h"

#include "agent/engine/job.h"
#include "platform/os/clock.h"
#include "platform/os/heap.h"
#include "platform/os/libc.h"
#include "platform/os/loader_lock.h"
#include "sampler/safepoints.h"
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
#define CHANNEL_GRACE (900 * MILLISECOND)
/* Every process of the tree looks at least once a second whether it is to give way. */
#define GIVE_WAY_TIMEOUT (1500 * MILLISECOND)
#define GIVE_WAY_PAUSE (50 * MILLISECOND)

enum {
	STATIC_ENGINES = 8
};

static struct {
	struct engine *_Atomic engine;
	/* The child of a fork keeps these. */
	atomic_bool has_hooks, follows_forks, control_is_off;
	atomic_bool has_known_allocator, has_started_threads;
	/* Shared with the children of forks. When one of them first ran out of tasks, or zero. */
	_Atomic uint64_t *crowded_ns;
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

static bool is_running(const struct engine *engine)
{
	return engine && runtime_is_here(&engine->runtime) && engine->runtime.has_base &&
	       !engine->stream.is_closed;
}

static int expect_kill(struct engine *engine, void *unused, struct error *error)
{
	(void)unused;
	(void)error;
	engine_expect_kill(engine, EXIT_TIMEOUT);
	return 0;
}

/* The usual command kills the JVM, and what filled the heap is in the last samples. */
static void on_full_heap(void)
{
	struct engine *engine = host.engine;
	struct error error;

	if (is_running(engine))
		job_run(engine, (struct job_order){ expect_kill, .timeout_ns = EXIT_TIMEOUT },
			&error);
}

static void follow_parent(struct engine *engine)
{
	const struct options *options = engine->inherited;
	struct error error;
	unsigned id;

	engine->busy++;

	int err = options ? engine_start(engine, options, &id, &error) : 0;

	if (err && err != -ESHUTDOWN)
		log_line("process %d is not profiled: %s", getpid(), error.text);
	if (err != -ESHUTDOWN)
		engine->inherited = NULL;
	runtime_count_down(&engine->busy);
	server_open(engine);
}

static void *run_base(void *argument)
{
	struct engine *engine = argument;

	stream_begin(&engine->stream);
	if (engine->runtime.delay_ns)
		follow_parent(engine);
	engine_run(engine, host.crowded_ns);
	return NULL;
}

/* The first few are static, where a leak checker looks for what is still in use. */
static struct engine *new_engine(void)
{
	static struct engine first[STATIC_ENGINES];
	static atomic_uint count;
	unsigned index = count++;
	struct engine *engine = index < STATIC_ENGINES ? &first[index] : calloc(1, sizeof(*engine));

	if (!engine)
		return NULL;
	engine->runtime.pid = getpid();
	engine->server.is_off = host.control_is_off;
	/* However it was loaded, the commands can reach it. */
	engine->server.opens_at_ns = clock_ns(CLOCK_MONOTONIC) + CHANNEL_GRACE;
	return engine;
}

static void start_engine(struct engine *engine, uint64_t delay_ns)
{
	sampler_use(&engine->stream.consumer.sampler);
	runtime_start(&engine->runtime, delay_ns, run_base, engine);
}

/* Any lock in it may be held, and anything half changed. Returns the options to follow, which stay
 * where they are. */
static const struct options *abandon(struct engine *engine)
{
	const struct recording *followed = engine->followed;

	host.engine = NULL;
	host.control_is_off = engine->server.is_off;
	runtime_current = NULL;
	heap_abandon();
	stream_abandon(&engine->stream);
	/* With a new pid namespace for its children, a process can start no thread itself. */
	return followed && (recording_is_running(followed) || followed->subscription.was_cut_short)
		       ? &followed->options
		       : engine->inherited;
}

static bool is_crowded(void)
{
	return host.crowded_ns && *host.crowded_ns;
}

/* The parent waits for nothing. */
static void on_fork_in_child(void)
{
	int saved_errno = errno;

	loader_lock_after_fork_in_child();

	const struct options *followed = host.engine ? abandon(host.engine) : NULL;
	struct engine *engine = host.follows_forks && !is_crowded() ? new_engine() : NULL;

	if (engine) {
		engine->inherited = followed;
		engine->is_descendant = true;
		host.engine = engine;
		start_engine(engine, FORK_GRACE);
	}
	/* It may have to take over. Any other allocator may still be locked for the fork. */
	if (engine && followed && options_use_network(followed) && host.has_known_allocator)
		runtime_keep(KEEPER_LIBC, false);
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
				    libc_on_fork(loader_lock_before_fork, loader_lock_after_fork,
						 on_fork_in_child));

		start_engine(fresh, 0);
		if (lacks_hooks)
			log_line("out of memory: there may be no profile at exit");
	}
	/* Another thread may be just starting it. */
	while ((engine = host.engine) && runtime_current != &engine->runtime)
		sched_yield();
	return engine;
}

void lifetime_prepare(void)
{
	host.has_known_allocator = libc_allocator_is_known();
	safepoints_on_full_heap(on_full_heap);
}

bool lifetime_equip(const struct options *options)
{
	struct engine *engine = lifetime_engine();

	if (!engine)
		return false;
	if (options && !options_are_first_process(options))
		engine->is_descendant = true;

	size_t threads = libc_may_have_threads() ? runtime_count_host_threads() : 1;
	/* The second may be an attach's, beside a first that is held. */
	bool is_safe = host.has_known_allocator || host.has_started_threads || threads > 2;
	bool is_wanted = threads > 1 || (options && options_use_network(options));

	runtime_keep(is_wanted && is_safe ? KEEPER_LIBC
		     : log_needs_stderr() ? KEEPER_BARE
					  : KEEPER_NONE,
		     options && !options->is_launch);
	return true;
}

void lifetime_note_thread(void)
{
	const struct engine *engine = host.engine;
	const struct recording *followed = engine ? engine->followed : NULL;

	host.has_started_threads = true;
	if (engine &&
	    (!engine->is_descendant || (followed && options_use_network(&followed->options))))
		runtime_keep(KEEPER_LIBC, false);
}

void lifetime_follow_table(void)
{
	int saved_errno = errno;

	/* Otherwise other threads of the host's still have the old one. */
	if (runtime_is_here(runtime_current) && runtime_current->keeper.kind != KEEPER_NONE &&
	    runtime_count_host_threads() == 1)
		runtime_keep(KEEPER_NONE, true);
	errno = saved_errno;
}

static void end_threads(struct engine *engine)
{
	engine->resumed_keeper = engine->runtime.keeper.kind;
	stream_close(&engine->stream);
	if (!runtime_await(&engine->busy, EXIT_TIMEOUT, LONGEST_EXIT))
		return;
	log_flush(LAST_LINE_TIMEOUT);
	runtime_stop();
}

/* Logs `farewell` first, if there is one. */
static bool end_threads_if_alone(const char *farewell)
{
	struct engine *engine = host.engine;
	int saved_errno = errno;
	bool pauses = is_running(engine) && runtime_count_host_threads() <= 1;

	if (pauses && farewell)
		log_line("the profile of process %d ends here: %s", getpid(), farewell);
	if (pauses)
		end_threads(engine);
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

bool lifetime_give_way(unsigned tries)
{
	int saved_errno = errno;
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);
	bool has_left =
		lifetime_leave("it has run into a limit on tasks, and needs our threads' places");

	if (host.crowded_ns)
		atomic_compare_exchange_strong(host.crowded_ns, &(uint64_t){ 0 }, now_ns);

	bool others_are_leaving = host.crowded_ns && now_ns < *host.crowded_ns + GIVE_WAY_TIMEOUT;

	if (others_are_leaving && (tries || !has_left))
		thread_sleep(GIVE_WAY_PAUSE);
	errno = saved_errno;
	return has_left || others_are_leaving;
}

static int resume(struct engine *engine, void *unused, struct error *error)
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
		runtime_start(&engine->runtime, 0, run_base, engine);
	runtime_keep(engine->resumed_keeper, false);
	job_run(engine, (struct job_order){ resume, .timeout_ns = EXIT_TIMEOUT }, &error);
	errno = saved_errno;
}

void lifetime_follow_forks(bool follow)
{
	void *shared = follow ? mmap(NULL, sizeof(*host.crowded_ns), PROT_READ | PROT_WRITE,
				     MAP_SHARED | MAP_ANONYMOUS, -1, 0)
			      : MAP_FAILED;

	host.follows_forks = follow;
	if (shared != MAP_FAILED)
		host.crowded_ns = shared;
}
