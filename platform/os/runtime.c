#include "platform/os/runtime.h"

#include "platform/os/clock.h"
#include "platform/os/descriptors.h"
#include "platform/os/sanitizers.h"
#include "platform/os/tasks.h"
#include "platform/os/thread.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#define WATCH_PERIOD SECOND
#define LONGEST_PAUSE (10 * MILLISECOND)
/* More than threads that only poll would use while an exit waits. */
#define WORK_NS (4 * MILLISECOND)
#define STOP_TIMEOUT SECOND

enum {
	MAX_COUNTS = 50
};

struct spawn_request {
	struct spawn_request *next;
	const char *name;
	void *(*run)(void *);
	void *argument;
	int err;
	struct semaphore done;
};

/* Refuses them if the runtime has failed or stopped. */
static void serve_requests(struct runtime *runtime, struct spawner *spawner)
{
	for (struct spawn_request *request = atomic_exchange(&spawner->requests, NULL), *next;
	     request; request = next) {
		next = request->next;
		request->err = runtime->failure ?: runtime->is_stopping ? -ESHUTDOWN : 0;
		if (!request->err)
			request->err =
				spawner == &runtime->host_table
					? thread_start_for_host_code(request->name, request->run,
								     request->argument)
					: thread_start(NULL, request->name, request->run,
						       request->argument);
		thread_post(&request->done);
	}
}

static void fail(struct runtime *runtime, int err)
{
	runtime->failure = err;
	runtime->keepers = 0;
	serve_requests(runtime, &runtime->own_table);
	serve_requests(runtime, &runtime->host_table);
}

static int ask(struct spawner *spawner, struct spawn_request *request)
{
	struct runtime *runtime = runtime_current;

	request->next = spawner->requests;
	while (!atomic_compare_exchange_weak(&spawner->requests, &request->next, request))
		;
	thread_post(&spawner->wake);
	if (runtime->failure || runtime->is_stopping)
		serve_requests(runtime, spawner);
	thread_wait(&request->done, THREAD_FOR_EVER);
	return request->err;
}

int runtime_spawn(const char *name, void *(*run)(void *), void *argument)
{
	return ask(&runtime_current->own_table,
		   &(struct spawn_request){ .name = name, .run = run, .argument = argument });
}

int runtime_spawn_in_host_table(const char *name, void *(*run)(void *), void *argument)
{
	return ask(&runtime_current->host_table,
		   &(struct spawn_request){ .name = name, .run = run, .argument = argument });
}

static void *keep_own_table(void *argument)
{
	struct runtime *runtime = argument;

	descriptors_plug_standard();
	sanitizers_find_hidden();
	sanitizers_exempt_thread();
	if (runtime->first_task)
		thread_start(NULL, "sigwalk-start", runtime->first_task, runtime->first_argument);
	while (thread_wait(&runtime->own_table.wake, THREAD_FOR_EVER) && !runtime->is_stopping)
		serve_requests(runtime, &runtime->own_table);
	runtime->keepers--;
	return NULL;
}

static size_t count_ours(const struct runtime *runtime)
{
	size_t ours = 0;

	for (size_t i = 0; i < RUNTIME_MAX_THREADS; i++)
		ours += runtime->threads[i].tid != 0;
	return ours;
}

/* A program whose main calls pthread_exit ends with its last thread, which ours would put off. */
static bool only_ours_are_left(const struct runtime *runtime)
{
	uint64_t changes = runtime->thread_changes;

	/* The first thread stays listed. */
	return tasks_first_has_ended() && tasks_count() == count_ours(runtime) + 1 &&
	       changes == runtime->thread_changes;
}

/* What libc would have done. */
static void *exit_process(void *unused)
{
	exit(0);
	return unused;
}

static void *keep_host_table(void *argument)
{
	struct runtime *runtime = argument;
	bool is_exiting = false;

	if (runtime->delay_ns)
		thread_sleep(runtime->delay_ns);

	int err = thread_start_with_own_table("sigwalk-spawn", keep_own_table, runtime, false);

	if (err) {
		fail(runtime, err);
		return NULL;
	}
	for (uint64_t watch_at = 0; !runtime->is_stopping;) {
		serve_requests(runtime, &runtime->host_table);
		log_dispatch(&runtime->log);
		if (clock_ns(CLOCK_MONOTONIC) >= watch_at) {
			watch_at = clock_ns(CLOCK_MONOTONIC) + WATCH_PERIOD;
			/* On another thread, so that this one can still serve the exit. */
			is_exiting =
				is_exiting || (only_ours_are_left(runtime) &&
					       thread_start_for_host_code("sigwalk-exit",
									  exit_process, NULL) == 0);
		}
		thread_wait(&runtime->host_table.wake, watch_at);
	}
	runtime->keepers--;
	return NULL;
}

void runtime_start(struct runtime *runtime, uint64_t delay_ns, void *(*first_task)(void *),
		   void *argument)
{
	runtime->failure = 0;
	runtime->is_stopping = false;
	runtime->keepers = 2;
	runtime->delay_ns = delay_ns;
	runtime->first_task = first_task;
	runtime->first_argument = argument;
	runtime_current = runtime;

	int err = thread_start(NULL, "sigwalk-host", keep_host_table, runtime);

	if (err)
		fail(runtime, err);
}

/* One of ours that is starting or ending is listed, but has no entry. */
bool runtime_is_alone_with_caller(const struct runtime *runtime)
{
	for (int i = 0; i < MAX_COUNTS; i++) {
		if (tasks_count() <= count_ours(runtime) + 1)
			return true;
		thread_sleep(MILLISECOND);
	}
	return false;
}

void runtime_stop(struct runtime *runtime)
{
	uint64_t deadline_ns = clock_ns(CLOCK_MONOTONIC) + STOP_TIMEOUT;

	thread_set_flag(&runtime->is_stopping);
	thread_post(&runtime->own_table.wake);
	thread_post(&runtime->host_table.wake);
	while (runtime->keepers || ((count_ours(runtime) || tasks_count() > 1) &&
				    clock_ns(CLOCK_MONOTONIC) < deadline_ns))
		thread_sleep(100 * MICROSECOND);
}

static uint64_t cpu_time_of_workers(const struct runtime *runtime)
{
	uint64_t sum = 0;

	for (const struct own_thread *thread = runtime->threads;
	     thread < runtime->threads + RUNTIME_MAX_THREADS; thread++) {
		pid_t tid = thread->tid;

		if (tid && tid != gettid() && !thread->is_background)
			sum += clock_ns(clock_of_thread(tid));
	}
	return sum;
}

bool runtime_await(const atomic_uint *count, uint64_t timeout_ns, uint64_t limit_ns)
{
	const struct runtime *runtime = runtime_current;
	uint64_t waited = 0, stalled = 0, progress = runtime->progress, cpu_ns = 0;

	while (*count && stalled < timeout_ns && waited < limit_ns) {
		uint64_t before = clock_ns(CLOCK_MONOTONIC);

		thread_sleep(MIN(50 * MICROSECOND + waited / 16, LONGEST_PAUSE));

		/* Time for which the whole process was stopped is not held against anyone. */
		uint64_t step = MIN(clock_ns(CLOCK_MONOTONIC) - before, 10 * LONGEST_PAUSE);

		waited += step;
		stalled += step;
		if (stalled < LONGEST_PAUSE)
			continue;

		uint64_t cpu_now = cpu_time_of_workers(runtime);

		if (progress != runtime->progress || cpu_now >= cpu_ns + WORK_NS)
			stalled = 0;
		/* The sum falls when a thread ends. */
		if (!stalled || cpu_now < cpu_ns)
			cpu_ns = cpu_now;
		progress = runtime->progress;
	}
	return !*count;
}
