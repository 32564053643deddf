/* thread.c - gives each new thread its timer before it runs, and sees a JVM start. */
#include "platform/os/thread.h"
#include "agent/hooks/hooks.h"
#include "agent/launcher.h"
#include "agent/lifetime.h"
#include "agent/preload.h"
#include "jvm/discovery.h"
#include "platform/os/libc.h"
#include "platform/os/thread_word.h"
#include "sampler/sampler.h"

#include <errno.h>
#include <unistd.h>

enum {
	/* While more than these wait for their first turn on a CPU, polling finds the rest. */
	MAX_STARTING = 1024
};

/* Not from malloc: freeing would give a thread an arena that it may never have needed. */
static struct start {
	thread_fn *_Atomic run; /* NULL if the entry is free */
	void *argument;
} starts[MAX_STARTING];

static int (*libc_pthread_create)(pthread_t *, const pthread_attr_t *, thread_fn *, void *);

static struct start *claim_start(thread_fn *run, void *argument)
{
	for (struct start *start = starts; start < starts + MAX_STARTING; start++) {
		thread_fn *none = NULL;

		if (!start->run && atomic_compare_exchange_strong(&start->run, &none, run)) {
			start->argument = argument;
			return start;
		}
	}
	return NULL;
}

static void on_thread_exit(void *unused)
{
	(void)unused;
	sampler_thread_ending();
}

__attribute__((noinline)) static void announce_thread(thread_fn *run)
{
	static struct thread_word ending;

	sampler_thread_started(NULL, run);
	thread_word_set(&ending, &ending, on_thread_exit);
	errno = 0;
}

/* It ends in a jump, so that it is in no stack. */
static void *begin_thread(void *claimed)
{
	struct start *start = claimed;
	thread_fn *run = start->run;
	void *argument = start->argument;

	start->run = NULL;
	libc_note_thread_start(__builtin_return_address(0));
	announce_thread(run);
	return run(argument);
}

static int create(pthread_t *thread, const pthread_attr_t *attributes, thread_fn *run,
		  void *argument)
{
	struct start *start = sampler_is_on() ? claim_start(run, argument) : NULL;
	int err = start ? libc_pthread_create(thread, attributes, begin_thread, start)
			: libc_pthread_create(thread, attributes, run, argument);

	if (err && start)
		start->run = NULL;
	return err;
}

static int on_pthread_create(pthread_t *thread, const pthread_attr_t *attributes, thread_fn *run,
			     void *argument)
{
	int saved_errno = errno;

	if (!runtime_is_here(runtime_current) || thread_self())
		return libc_pthread_create(thread, attributes, run, argument);
	if (discovery_on_new_thread(run) && !launcher_has_added_agent())
		preload_on_jvm();
	errno = saved_errno;

	int err = create(thread, attributes, run, argument);

	for (unsigned tries = 0; err == EAGAIN && lifetime_give_way(tries); tries++)
		err = create(thread, attributes, run, argument);
	saved_errno = errno;
	if (!err)
		lifetime_note_thread();
	errno = saved_errno;
	return err;
}

const struct import thread_hooks[] = {
	{ "pthread_create", on_pthread_create, &libc_pthread_create },
	{ 0 },
};
