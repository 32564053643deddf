#include "platform/os/object_list.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/param.h>
#include <unistd.h>

/* glibc's and musl's. */
#pragma weak _r_debug
__attribute__((weak, visibility("default"))) extern struct r_debug *_dl_debug_addr; /* NOLINT */

/* This object's own, which the linker names. */
__attribute__((visibility("hidden"))) extern const ElfW(Ehdr) __ehdr_start; /* NOLINT */

enum {
	/* glibc's fields are some 110 words in, and musl's 20. */
	MAX_ENTRY_WORDS = 160
};

/* With its last slash, and as it was when we were loaded. */
static char own_folder[PATH_MAX];

static const struct link_map *first_entry(void)
{
	return object_list.first ? object_list.first->debug.r_map : NULL;
}

/* NULL if it is empty, or there is none. */
static const struct link_map *first_entry_of(unsigned namespace)
{
	const struct loader_namespace *each = object_list.first;

	for (; each && namespace > 0; namespace --)
		each = each->debug.r_version > 1 ? each->next : NULL;
	return each ? each->debug.r_map : NULL;
}

unsigned objects_other_namespaces(void)
{
	const unsigned most = 16; /* DL_NNS */
	unsigned found = 0;

	for (unsigned namespace = 1; namespace < most; namespace ++)
		found |= first_entry_of(namespace) ? 1U << namespace : 0;
	return found;
}

static const struct link_map *own_entry(const struct loader_namespace *each)
{
	for (; each; each = each->debug.r_version > 1 ? each->next : NULL)
		for (const struct link_map *entry = each->debug.r_map; entry; entry = entry->l_next)
			/* patchelf may have moved the first, and a program may not be at the
			 * second. */
			if (entry->l_ld == _DYNAMIC || entry->l_addr == (uintptr_t)&__ehdr_start)
				return entry;
	return NULL;
}

static uintptr_t end_of(const ElfW(Ehdr) * header, uintptr_t base)
{
	const ElfW(Phdr) *segments = (const void *)((uintptr_t)header + header->e_phoff);
	uintptr_t end = 0;

	for (size_t i = 0; i < header->e_phnum; i++)
		if (segments[i].p_type == PT_LOAD)
			end = base + segments[i].p_vaddr + segments[i].p_memsz;
	return end;
}

/* Where those fields are differs from build to build, so our own entry is searched for our bounds.
 * glibc has the exact end, and musl the size in whole pages. */
static bool find_bounds_in(const struct link_map *own)
{
	uintptr_t start = (uintptr_t)&__ehdr_start, end = end_of(&__ehdr_start, own->l_addr);
	uintptr_t size = roundup(end - start, (uintptr_t)getpagesize());
	struct guard guard = { 0 };

	for (size_t at = sizeof(*own); at < MAX_ENTRY_WORDS * sizeof(at); at += sizeof(at)) {
		uintptr_t second = guard_read(&guard, (uintptr_t)own + at + sizeof(at)).value;

		if (guard_read(&guard, (uintptr_t)own + at).value == start &&
		    (second == end || second == size)) {
			object_list.has_size = second == size;
			object_list.start_at = at;
			return true;
		}
	}
	return false;
}

static void note_own_folder(const char *path)
{
	const char *slash = strrchr(path, '/');

	if (*path != '/' && getcwd(own_folder, sizeof(own_folder) - 1))
		own_folder[strlen(own_folder)] = '/';

	size_t used = strlen(own_folder);

	snprintf(own_folder + used, sizeof(own_folder) - used, "%.*s",
		 slash ? (int)(slash + 1 - path) : 0, path);
}

/* Before any other constructor of ours. */
__attribute__((constructor(101))) static void find_list(void)
{
	const struct loader_namespace *first =
		(void *)(&_dl_debug_addr ? _dl_debug_addr : &_r_debug);
	const struct link_map *own = own_entry(first);
	int saved_errno = errno;

	if (own && find_bounds_in(own)) {
		uintptr_t loader = first->debug.r_ldbase;

		object_list.first = first;
		object_list.loader_size = object_list.has_size ? end_of((void *)loader, 0) : 0;
		note_own_folder(own->l_name);
	}
	errno = saved_errno;
}

bool objects_never_unload(void)
{
	return &_dl_debug_addr;
}

struct loaded_object objects_holding(const void *address)
{
	struct loaded_object object;
	int saved_errno = errno;
	bool found = objects_find(&(struct guard){ 0 }, (uintptr_t)address, &object);

	errno = saved_errno;
	return found ? object : (struct loaded_object){ 0 };
}

static struct loaded_object object_of(const struct link_map *entry)
{
	/* The entry stays, so nothing need be probed. */
	return object_list_read(&(struct guard){ .trapped = GUARD_ANYWHERE }, (uintptr_t)entry);
}

struct loaded_object objects_program(void)
{
	return object_of(first_entry());
}

/* NULL if there is none. */
static const struct link_map *entry_holding(const void *address)
{
	uintptr_t name = (uintptr_t)objects_holding(address).name;

	return name ? (const void *)(name - offsetof(struct link_map, l_name)) : NULL;
}

/* dlopen appends to the list, so all up to the loader's own entry came with the program. That part
 * never changes. */
static const struct link_map *last_first_entry(void)
{
	return object_list.first ? entry_holding((void *)object_list.first->debug.r_brk) : NULL;
}

void objects_list_first(void (*found)(const struct loaded_object *object, void *context),
			void *context)
{
	static const char *const no_name = "";
	/* musl lists it without its bounds. */
	struct loaded_object vdso = { .start = getauxval(AT_SYSINFO_EHDR), .name = &no_name };

	if (vdso.start)
		found(&vdso, context);
	for (const struct link_map *entry = last_first_entry(); entry && entry->l_prev;
	     entry = entry->l_prev) {
		struct loaded_object object = object_of(entry);

		if (object.start && object.start != vdso.start)
			found(&object, context);
	}
}

static struct loaded_image image_of(const struct link_map *entry)
{
	struct loaded_object object = object_of(entry);
	const ElfW(Ehdr) *header = (const void *)object.start;

	if (!entry || !header || memcmp(header->e_ident, ELFMAG, SELFMAG) != 0)
		return (struct loaded_image){ 0 };
	if (entry == first_entry() && getauxval(AT_PHDR) - object.start < object.end - object.start)
		return (struct loaded_image){ entry->l_addr, (const void *)getauxval(AT_PHDR),
					      getauxval(AT_PHNUM) };
	return (struct loaded_image){ entry->l_addr, (const void *)(object.start + header->e_phoff),
				      header->e_phnum };
}

struct loaded_image objects_image_holding(const void *address)
{
	return image_of(entry_holding(address));
}

/* glibc runs constructors under its lock. musl does not, but unloads only what failed to load, and
 * its dladdr waits for a load to end. */
static const struct link_map *next_relocated(const struct link_map *entry)
{
	for (const struct link_map *next;
	     (next = *(struct link_map *const volatile *)&entry->l_next);) {
		if (objects_never_unload())
			dladdr(entry, &(Dl_info){ 0 });
		if (next == *(struct link_map *const volatile *)&entry->l_next)
			return next;
	}
	return NULL;
}

void objects_list_images(void (*found)(const struct loaded_image *image, const void *context),
			 const void *context)
{
	objects_list_images_of(0, found, context);
}

void objects_list_images_of(unsigned namespace,
			    void (*found)(const struct loaded_image *image, const void *context),
			    const void *context)
{
	for (const struct link_map *entry = first_entry_of(namespace); entry;
	     entry = next_relocated(entry)) {
		struct loaded_image image = image_of(entry);

		if (image.segment_count)
			found(&image, context);
	}
}

struct loaded_object objects_zeroed_data(const void *address)
{
	struct loaded_image image = objects_image_holding(address);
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

size_t objects_first_tls_size(void)
{
	size_t sum = 0;

	for (const struct link_map *entry = last_first_entry(); entry; entry = entry->l_prev) {
		struct loaded_image image = image_of(entry);

		for (size_t i = 0; i < image.segment_count; i++)
			if (image.segments[i].p_type == PT_TLS)
				sum += image.segments[i].p_memsz + image.segments[i].p_align;
	}
	return sum;
}

/* musl's dlopen knows no $ORIGIN. */
void *objects_open_beside(const char *name)
{
	char path[sizeof(own_folder) + NAME_MAX];

	snprintf(path, sizeof(path), "%s%s", own_folder, name);
	return dlopen(path, RTLD_NOW | RTLD_LOCAL);
}
