/* glibc holds its lock while dlsym asks an indirect function for its address. The lock of
 * dl_iterate_phdr would neither keep out a half-relocated object nor be freed by a fork. */
#include "platform/os/loader_lock.h"

#include "platform/os/objects.h"

#include <dlfcn.h>
#include <stddef.h>

/* Volatile, since the headers say that dlsym calls nothing of ours. */
static void (*volatile pending)(void *argument);
static void *volatile pending_argument;

static void run_pending(void)
{
	void (*work)(void *) = pending;

	pending = NULL;
	if (work)
		work(pending_argument);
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
	void *self = dlopen("libsigwalk.so", RTLD_LAZY | RTLD_NOLOAD);

	pending_argument = argument;
	pending = work;
	/* musl has no such functions, and does not hold its lock in constructors either. */
	if (objects_never_unload())
		run_pending();
	else if (self)
		(void)dlsym(self, "sigwalk_private_loader_lock");

	bool has_run = !pending;

	pending = NULL;
	return has_run;
}
