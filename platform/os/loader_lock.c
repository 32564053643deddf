/* glibc holds its lock while dlsym asks an indirect function for its address. The lock of
 * dl_iterate_phdr would neither keep out a half-relocated object nor be freed by a fork. */
#include "platform/os/loader_lock.h"

#include "platform/os/clock.h"
#include "platform/os/objects.h"
#include "platform/os/runtime.h"

#include <dlfcn.h>
#include <stddef.h>

#define LONGEST_LOAD (2 * SECOND)
/* A handler of the host's for that fork may be waiting for the loader. */
#define LONGEST_FORK (100 * MILLISECOND)
#define PAUSE (200 * MICROSECOND)

struct locked_work {
	void (*run)(void *argument);
	void *argument;
};

static atomic_uint forks;
static _Atomic uint64_t loads_until_ns;

static const struct locked_work *_Atomic *pending_work(void)
{
	static const struct locked_work *_Atomic of_host;
	struct own_thread *self = thread_self();

	return self ? &self->locked_work : &of_host;
}

static void run_pending(void)
{
	const struct locked_work *work = atomic_exchange(pending_work(), NULL);

	if (work)
		work->run(work->argument);
}

static void nothing(void)
{
}

__attribute__((used)) static void (*resolve(void))(void)
{
	run_pending();
	return nothing;
}

__attribute__((visibility("default"), ifunc("resolve"))) void sigwalk_private_loader_lock(void);

bool loader_lock_run(void (*work)(void *argument), void *argument)
{
	void *library = dlopen("libsigwalk.so", RTLD_LAZY | RTLD_NOLOAD);
	const struct locked_work own = { work, argument }, *_Atomic *pending = pending_work();

	*pending = &own;
	/* musl has no such functions, and does not hold its lock in constructors either. */
	if (objects_never_unload())
		run_pending();
	else if (library)
		(void)dlsym(library, "sigwalk_private_loader_lock");

	bool has_run = !*pending;

	*pending = NULL;
	return has_run;
}

/* Only with the lock, so that a constructor that forks never waits for a load that waits for it. */
static void load_between_forks(void *argument)
{
	const struct locked_work *work = argument;
	uint64_t deadline_ns = clock_ns(CLOCK_MONOTONIC) + LONGEST_FORK;

	for (;; thread_sleep(PAUSE)) {
		uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);

		loads_until_ns = now_ns + LONGEST_LOAD;
		if (!forks || now_ns > deadline_ns)
			break;
		loads_until_ns = 0;
	}
	work->run(work->argument);
	loads_until_ns = 0;
}

void loader_lock_load(void (*work)(void *argument), void *argument)
{
	if (!loader_lock_run(load_between_forks, &(struct locked_work){ work, argument }))
		work(argument);
}

void loader_lock_before_fork(void)
{
	int saved_errno = errno;

	for (forks++; loads_until_ns && clock_ns(CLOCK_MONOTONIC) < loads_until_ns;)
		thread_sleep(PAUSE);
	errno = saved_errno;
}

void loader_lock_after_fork(void)
{
	forks--;
}

void loader_lock_after_fork_in_child(void)
{
	forks = 0;
	loads_until_ns = 0;
}
