#include "os/libc.h"

#include <errno.h>
#include <gnu/libc-version.h>
#include <string.h>

/* dlopen appends to the loader's list, so all up to the loader's own entry came with the program.
 * That part never changes, and can be read without the loader's lock. */
void libc_list_first_objects(void (*found)(const struct loaded_object *object))
{
	struct dl_find_object loader;
	struct loaded_object object;

	if (_dl_find_object((void *)_r_debug.r_brk, &loader) != 0)
		return;
	for (const struct link_map *map = loader.dlfo_link_map; map->l_prev; map = map->l_prev)
		if (libc_find_object(map->l_ld, &object))
			found(&object);
}

const void *libc_address(void)
{
	return gnu_get_libc_version();
}

const char *libc_program_path(void)
{
	return program_invocation_name;
}

const char *libc_program_name(void)
{
	return program_invocation_short_name;
}

const char *libc_signal_name(int number)
{
	return sigabbrev_np(number);
}
