#include "agent/copies.h"

#include "os/libc.h"

#include <dlfcn.h>
#include <stddef.h>

/* No program refers to it, so only a copy has it. */
#define MARK "Java_sigwalk_Sigwalk_loaded0"

static bool is_later_copy;
static void *first_copy;

static bool leads_elsewhere(void *handle)
{
	struct loaded_object found, own;

	first_copy = handle;
	return libc_find_object(dlsym(handle, MARK), &found) &&
	       libc_find_object(&first_copy, &own) && found.start != own.start;
}

bool copies_check_first(void)
{
	/* One that came with the program. dlopen would run its constructor under the loader's lock.
	 */
	is_later_copy = leads_elsewhere(RTLD_DEFAULT);

	/* The loader matches the soname, which a copy keeps whatever its file is called. */
	void *opened = is_later_copy ? NULL : dlopen("libsigwalk.so", RTLD_LAZY | RTLD_NOLOAD);

	if (opened)
		is_later_copy = leads_elsewhere(opened);
	dlerror(); /* leaves no stale error for the host to find */
	return !is_later_copy;
}

void *copies_find(const char *name, void *_Atomic *kept)
{
	if (is_later_copy && !*kept)
		*kept = dlsym(first_copy, name);
	return *kept;
}
