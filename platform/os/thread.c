#include "platform/os/thread.h"

#include "platform/os/clock.h"
#include "platform/os/thread_start.h"

#include <errno.h>
#include <signal.h>

#define EXEC_TIMEOUT (10 * MILLISECOND)

struct runtime *_Atomic runtime_current;

bool thread_lingers(struct own_thread *thread)
{
	pid_t tid = thread->listed_tid;

	if (!tid || tgkill(getpid(), tid, 0) == 0)
		return tid;
	atomic_compare_exchange_strong(&thread->listed_tid, &tid, 0);
	return false;
}

static bool claim(struct own_thread *thread)
{
	if (thread->tid || thread_lingers(thread) || atomic_exchange(&thread->is_held, true))
		return false;
	if (!thread->tid)
		return true;
	/* Another caller has used it meanwhile. */
	thread->is_held = false;
	return false;
}

struct own_thread *thread_claim_entry(struct runtime *runtime, struct thread_start start)
{
	const struct own_thread *self = thread_self();

	for (unsigned i = 0; i < RUNTIME_MAX_THREADS; i++) {
		struct own_thread *thread = &runtime->threads[i];

		if (!claim(thread))
			continue;
		for (unsigned used = runtime->threads_used;
		     used <= i &&
		     !atomic_compare_exchange_weak(&runtime->threads_used, &used, i + 1);)
			;
		thread->is_starting = true;
		thread->start = start;
		thread->pointer = NULL;
		thread->waits_on = NULL;
		thread->is_background = false;
		thread->has_own_table =
			self && self->has_own_table && !(start.style & THREAD_OWN_TABLE);
		thread->followed = self ? self->followed : runtime->following.newest;
		runtime->thread_changes++;
		return thread;
	}
	return NULL;
}

bool thread_is_ours(pid_t tid)
{
	struct runtime *runtime = runtime_current;

	runtime_for_each_thread(thread, runtime)
		if (thread->tid == tid)
			return true;
	return false;
}

struct own_thread *thread_self(void)
{
	struct runtime *runtime = runtime_current;

	runtime_for_each_thread(thread, runtime)
		if (thread->pointer == __builtin_thread_pointer())
			return thread;
	return NULL;
}

bool thread_is_bare(void)
{
	const struct own_thread *self = thread_self();

	return self && self->start.style & THREAD_BARE;
}

void thread_set_background(void)
{
	struct own_thread *self = thread_self();

	if (self)
		self->is_background = true;
}

static int try_to_start(struct joinable *thread, struct thread_start start)
{
	if (thread)
		thread->bare = NULL;
	return start.style & THREAD_BARE ? thread_start_bare(thread ? &thread->bare : NULL, start)
					 : thread_start_libc(thread ? &thread->libc : NULL, start);
}

static int start_thread(struct joinable *thread, struct thread_start start)
{
	int err = try_to_start(thread, start);

	/* The kernel says this while another thread is in exec, which is about to end this one. */
	if (err != -EAGAIN || !thread_self())
		return err;
	thread_sleep(EXEC_TIMEOUT);
	return try_to_start(thread, start);
}

int thread_start(struct joinable *thread, const char *name, thread_fn *run, void *argument)
{
	return start_thread(thread, (struct thread_start){ name, run, argument,
							   thread_is_bare() ? THREAD_BARE : 0 });
}

int thread_start_as(unsigned style, const char *name, thread_fn *run, void *argument)
{
	return start_thread(NULL, (struct thread_start){ name, run, argument, style });
}

void thread_join(const struct joinable *thread)
{
	if (thread->bare)
		thread_join_bare(thread->bare);
	else
		pthread_join(thread->libc, NULL);
}

int thread_start_stoppable(struct stoppable *thread, const char *name, thread_fn *run,
			   void *argument)
{
	if (thread->is_started)
		return 0;
	thread->is_stopping = false;

	int err = thread_start(&thread->thread, name, run, argument);

	thread->is_started = err == 0;
	return err;
}

void thread_stop(struct stoppable *thread)
{
	if (!thread->is_started)
		return;
	thread_set_flag(&thread->is_stopping);
	thread_join(&thread->thread);
	thread->is_started = false;
}
