#include "os/libc.h"

#include <errno.h>
#include <gnu/libc-version.h>
#include <limits.h>
#include <string.h>
#include <sys/auxv.h>

int (*libc_sigaction)(int, const struct sigaction *, struct sigaction *) = sigaction;

/* dlopen appends to the loader's list, so all up to the loader's own entry came with the program.
 * That part never changes, and can be read without the loader's lock. */
static const struct link_map *last_first_object(void)
{
	struct dl_find_object loader;

	return _dl_find_object((void *)_r_debug.r_brk, &loader) == 0 ? loader.dlfo_link_map : NULL;
}

void libc_list_first_objects(void (*found)(const struct loaded_object *object))
{
	struct loaded_object object;

	for (const struct link_map *map = last_first_object(); map && map->l_prev;
	     map = map->l_prev)
		if (libc_find_object(map->l_ld, &object))
			found(&object);
}

struct loaded_image libc_image_holding(const void *address)
{
	struct dl_find_object found;

	if (_dl_find_object((void *)address, &found) != 0)
		return (struct loaded_image){ 0 };

	const ElfW(Ehdr) *header = found.dlfo_map_start;
	uintptr_t base = found.dlfo_link_map->l_addr;

	/* A program with gaps is found segment by segment. */
	if (found.dlfo_link_map == _r_debug.r_map)
		return (struct loaded_image){ base, (const void *)getauxval(AT_PHDR),
					      getauxval(AT_PHNUM) };
	if (memcmp(header->e_ident, ELFMAG, SELFMAG) != 0)
		return (struct loaded_image){ 0 };
	return (struct loaded_image){ base, (const void *)((const char *)header + header->e_phoff),
				      header->e_phnum };
}

void libc_list_images(void (*found)(const struct loaded_image *image, const void *context),
		      const void *context)
{
	for (const struct link_map *map = _r_debug.r_map; map; map = map->l_next) {
		struct loaded_image image = libc_image_holding(map->l_ld);

		if (image.segment_count)
			found(&image, context);
	}
}

struct loaded_object libc_zeroed_data(const void *address)
{
	struct loaded_image image = libc_image_holding(address);
	struct loaded_object zeroed = { 0 };

	for (size_t i = 0; i < image.segment_count; i++) {
		const ElfW(Phdr) *each = &image.segments[i];
		uintptr_t start = image.base + each->p_vaddr;

		if (each->p_type == PT_LOAD &&
		    each->p_memsz - each->p_filesz > zeroed.end - zeroed.start)
			zeroed = (struct loaded_object){ start + each->p_filesz,
							 start + each->p_memsz, NULL };
	}
	return zeroed;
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

/* The thread-local variables of the objects that came with the program, and a little more. */
size_t libc_stack_overhead(void)
{
	size_t sum = (size_t)PTHREAD_STACK_MIN;

	for (const struct link_map *map = last_first_object(); map; map = map->l_prev) {
		struct loaded_image image = libc_image_holding(map->l_ld);

		for (size_t i = 0; i < image.segment_count; i++)
			if (image.segments[i].p_type == PT_TLS)
				sum += image.segments[i].p_memsz + image.segments[i].p_align;
	}
	return sum;
}

static _Atomic uintptr_t thread_start_address;

void libc_note_thread_start(const void *return_address)
{
	struct loaded_object libc;

	if (libc_find_object(libc_address(), &libc) &&
	    (uintptr_t)return_address - libc.start < libc.end - libc.start)
		thread_start_address = (uintptr_t)return_address;
}

uintptr_t libc_thread_start_address(void)
{
	return thread_start_address;
}
