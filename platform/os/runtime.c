#include "platform/os/runtime.h"

#include "platform/os/clock.h"
#include "platform/os/descriptors.h"
#include "platform/os/futex.h"
#include "platform/os/keeper.h"
#include "platform/os/tasks.h"

#include <limits.h>
#include <sys/param.h>

#define WATCH_PERIOD SECOND
#define LONGEST_PAUSE (10 * MILLISECOND)
/* More than threads that only poll would use while an exit waits. */
#define WORK_NS (4 * MILLISECOND)
#define STOP_TIMEOUT SECOND

enum {
	MAX_COUNTS = 500
};

/* Refuses them if the runtime has failed or stopped. */
static void serve_tasks(struct runtime *runtime, bool refuses)
{
	for (struct task *task = atomic_exchange(&runtime->tasks, NULL), *next; task; task = next) {
		struct thread_start start = task->start;
		int err = refuses ? runtime->failure ?: -ESHUTDOWN : 0;

		next = task->next;
		if (!err && start.name)
			err = thread_start(NULL, start.name, start.run, start.argument);
		else if (!err)
			start.run(start.argument);
		if (err)
			task->report(task, err);
	}
}

void runtime_wake(void)
{
	atomic_uint *alarm = runtime_current->alarm;

	if (!atomic_exchange(alarm, 1))
		futex_wake(alarm, 1);
}

void runtime_catch_up(struct own_thread *self)
{
	if (self && self->has_own_table && !descriptors_are_own()) {
		runtime_current->was_restored = true;
		runtime_wake();
		while (!descriptors_begin_anew())
			usleep(WATCH_PERIOD / MICROSECOND);
	}
	following_catch_up(self);
}

void runtime_use_alarm(atomic_uint *word)
{
	runtime_current->alarm = word;
}

void runtime_submit(struct task *task)
{
	struct runtime *runtime = runtime_current;

	tasks_push(&runtime->tasks, task);
	runtime_wake();
	if (!runtime->has_base)
		serve_tasks(runtime, true);
}

/* Those that the kernel lists. `*is_settled` is false while one may or may not have begun. */
static size_t count_own_threads(struct runtime *runtime, bool *is_settled)
{
	size_t count = 0;

	runtime_for_each_thread(thread, runtime) {
		*is_settled &= !thread->is_starting;
		count += thread->tid || thread_lingers(thread);
	}
	return count;
}

size_t runtime_count_host_threads(void)
{
	struct runtime *runtime = runtime_current;
	int saved_errno = errno;
	size_t all, ours;

	for (int tries = 0;; tries++) {
		uint64_t changes = runtime ? runtime->thread_changes : 0;
		bool is_settled = true;

		ours = count_own_threads(runtime, &is_settled);
		all = tasks_count();
		if (ours == count_own_threads(runtime, &is_settled) && is_settled &&
		    (!runtime || changes == runtime->thread_changes))
			break;
		/* Too many is the safe mistake. */
		if (tries == MAX_COUNTS) {
			ours = 0;
			break;
		}
		thread_sleep(200 * MICROSECOND);
	}
	errno = saved_errno;
	return all > ours ? all - ours : all > 0;
}

/* The first thread stays listed. */
bool runtime_has_outlived_host(void)
{
	return tasks_first_has_ended() && runtime_count_host_threads() == 1;
}

static void watch(struct runtime *runtime)
{
	following_watch();
	/* The C library does not count bare threads, so the host's last has left by a system call.
	 */
	if (runtime->keeper.kind != KEEPER_LIBC && runtime_has_outlived_host())
		syscall(SYS_exit_group, 0);
}

bool runtime_rest(uint64_t pause_ns)
{
	struct runtime *runtime = runtime_current;
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);

	if (now_ns >= runtime->watch_ns) {
		runtime->watch_ns = now_ns + WATCH_PERIOD - LONGEST_PAUSE;
		watch(runtime);
	}
	following_relay();
	serve_tasks(runtime, false);
	log_dispatch(&runtime->log);

	struct timespec pause = clock_timespec(MIN(pause_ns, WATCH_PERIOD));
	atomic_uint *alarm = runtime->alarm;

	if (pause_ns && !runtime->is_stopping)
		syscall(SYS_futex, alarm, FUTEX_WAIT_PRIVATE, 0, &pause);
	/* An exchange, so that the caller sees the reason for a wake that is erased here. */
	atomic_exchange(alarm, 0);
	runtime_catch_up(thread_self());
	following_relay();
	return !runtime->is_stopping;
}

static void end_base(struct runtime *runtime, int err)
{
	runtime->failure = err;
	runtime->has_base = false;
	serve_tasks(runtime, true);
}

static void *run_base(void *argument)
{
	struct runtime *runtime = runtime_current;

	if (runtime->delay_ns)
		thread_sleep(runtime->delay_ns);
	descriptors_plug_standard();
	runtime->watch_ns = clock_ns(CLOCK_MONOTONIC) + WATCH_PERIOD;
	runtime->main(argument);
	end_base(runtime, 0);
	if (runtime->was_restored) {
		keeper_stop(&runtime->keeper);
		/* Whoever starts us again makes a new one. */
		runtime->pid = 0;
	}
	return NULL;
}

void runtime_note_failure(thread_fn *run, int err)
{
	if (run == run_base)
		end_base(runtime_current, err);
	else
		log_note_failure(&runtime_current->log);
}

void runtime_start(struct runtime *runtime, uint64_t delay_ns, thread_fn *main, void *argument)
{
	runtime->failure = 0;
	runtime->is_stopping = false;
	runtime->has_base = true;
	runtime->delay_ns = delay_ns;
	runtime->main = main;
	runtime->alarm = runtime->alarm ?: &runtime->own_alarm;
	runtime->following.wake_event = 0;
	runtime_current = runtime;

	int err = thread_start_as(THREAD_BARE | THREAD_OWN_ROOT | THREAD_OWN_TABLE, "sigwalk",
				  run_base, argument);

	if (err)
		end_base(runtime, err);
}

void runtime_stop(void)
{
	struct runtime *runtime = runtime_current;
	uint64_t deadline_ns = clock_ns(CLOCK_MONOTONIC) + STOP_TIMEOUT;

	runtime->is_stopping = true;
	runtime_wake();
	keeper_stop(&runtime->keeper);
	while (runtime->has_base || (count_own_threads(runtime, &(bool){ true }) &&
				     clock_ns(CLOCK_MONOTONIC) < deadline_ns))
		thread_sleep(100 * MICROSECOND);
}

static uint64_t cpu_time_of_workers(struct runtime *runtime)
{
	uint64_t sum = 0;

	runtime_for_each_thread(thread, runtime) {
		pid_t tid = thread->tid;

		if (tid && tid != gettid() && !thread->is_background)
			sum += clock_ns(clock_of_thread(tid));
	}
	return sum;
}

void runtime_count_down(atomic_uint *count)
{
	if (--*count == 0)
		futex_wake(count, INT_MAX);
}

bool runtime_await(const atomic_uint *count, uint64_t timeout_ns, uint64_t limit_ns)
{
	struct runtime *runtime = runtime_current;
	uint64_t waited = 0, stalled = 0, progress = runtime->progress, cpu_ns = 0;

	for (unsigned left; (left = *count) && stalled < timeout_ns && waited < limit_ns;) {
		uint64_t before = clock_ns(CLOCK_MONOTONIC);

		thread_wait_while(count, left, before + LONGEST_PAUSE);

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
