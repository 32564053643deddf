#include "agent/copies.h"

#include "os/libc.h"

#include <dlfcn.h>
#include <stddef.h>

static void *first_copy;

bool copies_check_first(void)
{
	/* The loader matches the soname, which a copy keeps whatever its file is called. */
	void *found = dlopen("libsigwalk.so", RTLD_LAZY | RTLD_NOLOAD);
	struct loaded_object first, own;

	if (found && libc_find_object(dlsym(found, "sigwalk_start"), &first) &&
	    libc_find_object(&first_copy, &own) && first.start != own.start)
		first_copy = found;
	dlerror(); /* leaves no stale error for the host to find */
	return !first_copy;
}

void *copies_find(const char *name, void *_Atomic *kept)
{
	if (first_copy && !*kept)
		*kept = dlsym(first_copy, name);
	return *kept;
}
