#include "agent/copies.h"

#include "platform/os/objects.h"

#include <dlfcn.h>
#include <stddef.h>

/* No program refers to it, so only a copy has it. */
#define MARK "Java_sigwalk_Sigwalk_loaded0"

bool copies_is_later;
static void *first_copy;

static bool leads_elsewhere(void *handle)
{
	uintptr_t found = objects_holding(dlsym(handle, MARK)).start;

	first_copy = handle;
	return found && found != objects_holding(&first_copy).start;
}

bool copies_check_first(void)
{
	/* One that came with the program. dlopen would run its constructor under the loader's lock.
	 */
	copies_is_later = leads_elsewhere(RTLD_DEFAULT);

	/* The loader matches the soname, which a copy keeps whatever its file is called. */
	void *opened = copies_is_later ? NULL : dlopen("libsigwalk.so", RTLD_LAZY | RTLD_NOLOAD);

	if (opened)
		copies_is_later = leads_elsewhere(opened);
	dlerror(); /* leaves no stale error for the host to find */
	return !copies_is_later;
}

void *copies_find(const char *name, void *_Atomic *kept)
{
	if (!*kept)
		*kept = dlsym(first_copy, name);
	return *kept;
}
