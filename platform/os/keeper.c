#include "platform/os/keeper.h"

#include "platform/os/clock.h"
#include "platform/os/libc.h"

#include <sched.h>
#include <stdlib.h>
#include <string.h>

#define WATCH_PERIOD SECOND

struct awaited_task {
	struct task task;
	int err;
	struct semaphore done;
};

static void report(struct task *task, int err)
{
	struct awaited_task *awaited = (struct awaited_task *)task;

	awaited->err = err;
	thread_post(&awaited->done);
}

static void serve(struct keeper *keeper, bool refuses)
{
	for (struct task *task = atomic_exchange(&keeper->tasks, NULL), *next; task; task = next) {
		const struct thread_start *start = &task->start;

		next = task->next;
		task->report(task, refuses ? -RUNTIME_NO_LIBC
					   : thread_start_as(start->style, start->name, start->run,
							     start->argument));
	}
}

int runtime_spawn_with_libc(unsigned style, const char *name, thread_fn *run, void *argument)
{
	struct keeper *keeper = &runtime_current->keeper;
	struct awaited_task awaited = { .task = { { name, run, argument, style },
						  .report = report } };

	if (keeper->kind != KEEPER_LIBC)
		return -RUNTIME_NO_LIBC;
	tasks_push(&keeper->tasks, &awaited.task);
	thread_post(&keeper->wake);
	if (keeper->kind != KEEPER_LIBC)
		serve(keeper, true);
	thread_wait(&awaited.done, THREAD_FOR_EVER);
	return awaited.err;
}

int runtime_explain(int err, const char *purpose, struct error *error)
{
	if (err != -RUNTIME_NO_LIBC)
		return err ? error_set(error, -err, "cannot start a thread for %s: %s", purpose,
				       strerror(-err))
			   : 0;
	if (libc_allocator_is_known())
		return error_set(error, -err,
				 "%s needs a second thread in this program, which has one: give it "
				 "in the options at the start, or list an event in `allow` then",
				 purpose);
	return error_set(
		error, -err,
		"%s needs a thread that calls malloc, and this program has one thread and an "
		"allocator of its own",
		purpose);
}

int runtime_spawn_for_jvm(const char *name, thread_fn *run, void *argument)
{
	if (thread_self())
		return runtime_spawn_with_libc(THREAD_RUNS_HOST_CODE, name, run, argument);
	return thread_start_as(THREAD_RUNS_HOST_CODE, name, run, argument);
}

/* What the C library would have done. */
static void *exit_process(void *unused)
{
	exit(0);
	return unused;
}

static void *keep(void *argument)
{
	struct runtime *runtime = argument;
	struct keeper *keeper = &runtime->keeper;
	uint64_t watch_ns =
		thread_is_bare() ? THREAD_FOR_EVER : clock_ns(CLOCK_MONOTONIC) + WATCH_PERIOD;

	while (!keeper->is_retiring) {
		if (!thread_is_bare())
			serve(keeper, false);
		log_dispatch_to_stderr(&runtime->log);
		if (thread_wait(&keeper->wake, watch_ns))
			continue;
		watch_ns = clock_ns(CLOCK_MONOTONIC) + WATCH_PERIOD;
		/* On another thread, so that this one can still serve the exit. */
		if (runtime_has_outlived_host() &&
		    thread_start_as(THREAD_RUNS_HOST_CODE, "sigwalk-exit", exit_process, NULL) == 0)
			watch_ns = THREAD_FOR_EVER;
	}
	thread_set_flag(&keeper->has_gone);
	return NULL;
}

static void retire(struct keeper *keeper)
{
	if (keeper->kind == KEEPER_NONE)
		return;
	keeper->is_retiring = true;
	thread_post(&keeper->wake);
	thread_wait_for_flag(&keeper->has_gone, THREAD_FOR_EVER);
	keeper->has_gone = false;
	keeper->is_retiring = false;
}

void runtime_keep(enum keeper_kind kind, bool renews)
{
	struct runtime *runtime = runtime_current;

	if (!runtime_is_here(runtime) || runtime->failure || runtime->is_stopping ||
	    (runtime->keeper.kind >= kind && !renews))
		return;

	struct keeper *keeper = &runtime->keeper;

	while (atomic_exchange(&keeper->is_changing, true))
		sched_yield();
	if (kind > keeper->kind || (renews && keeper->kind != KEEPER_NONE)) {
		kind = kind > keeper->kind ? kind : keeper->kind;
		retire(keeper);
		keeper->kind = kind;
		if (thread_start_as(kind == KEEPER_BARE ? THREAD_BARE | THREAD_OWN_ROOT : 0,
				    "sigwalk-host", keep, runtime)) {
			keeper->kind = KEEPER_NONE;
			serve(keeper, true);
		}
	}
	keeper->is_changing = false;
}

void keeper_stop(struct keeper *keeper)
{
	retire(keeper);
	keeper->kind = KEEPER_NONE;
	serve(keeper, true);
}
