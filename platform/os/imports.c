#include "platform/os/imports.h"

#include "platform/arch/arch.h"
#include "platform/base/array.h"
#include "platform/os/bindings.h"
#include "platform/os/libc.h"
#include "platform/os/objects.h"

#include <string.h>

enum {
	MAX_FAMILY = 64
};

struct redirection {
	const struct import *const *tables;
	bool takes_any; /* whatever a slot is bound to, if anything */
	/* Before glibc 2.34 its thread library defines some of the names again. */
	struct loaded_object twins;
};

#define for_each_import(import, tables)                                                            \
	for (const struct import *const *table = (tables); *table; table++)                        \
		for (const struct import *(import) = *table; (import)->name; (import)++)

static void *original_of(const struct import *import)
{
	return *(void **)import->original;
}

static void redirect_slot(const struct loaded_image *object, const char *name, void **slot,
			  const void *context)
{
	const struct redirection *redirection = context;
	bool is_twin = (uintptr_t)*slot - redirection->twins.start <
		       redirection->twins.end - redirection->twins.start;

	for_each_import(import, redirection->tables) {
		if ((*slot == original_of(import) || redirection->takes_any || is_twin) &&
		    original_of(import) && strcmp(name, import->name) == 0)
			bindings_overwrite(object, slot, (uintptr_t)import->replacement);
	}
}

static void redirect_object(const struct loaded_image *object, const void *redirection)
{
	if (!bindings_holds(object, imports_redirect) && !bindings_holds(object, libc_address()) &&
	    !bindings_holds(object, libc_threads_address()))
		bindings_list(object, BINDINGS_IMPORTS, redirect_slot, redirection);
}

static void redirect_definition(const struct loaded_image *libc, const struct import *import)
{
	void *original = bindings_function(libc, import->name, NULL);

	if (!original)
		return;
	*(void **)import->original = original;
	bindings_redefine(libc, import->name, original, import->replacement);
}

void imports_redirect(const struct import *const *tables)
{
	struct loaded_image libc = objects_image_holding(libc_address());
	struct loaded_image threads = objects_image_holding(libc_threads_address());
	struct redirection redirection = { .tables = tables };

	if (threads.base != libc.base)
		redirection.twins = objects_holding(libc_threads_address());
	for_each_import(import, tables) {
		if (redirection.twins.start)
			redirect_definition(&threads, import);
		redirect_definition(&libc, import);
	}
	objects_list_images(redirect_object, &redirection);
}

void imports_redirect_in(const void *address, const struct import *import)
{
	struct loaded_image object = objects_image_holding(address);
	const struct import table[] = { *import, { 0 } }, *tables[] = { table, NULL };

	bindings_list(&object, BINDINGS_IMPORTS, redirect_slot,
		      &(struct redirection){ .tables = tables, .takes_any = true });
}

struct libc_images {
	struct loaded_image libc, threads;
};

/* A sanitizer must see these, and none is called on a bare thread. */
static bool stays_with_host(const char *name)
{
	static const char *const names[] = { "malloc",	       "calloc",       "realloc",
					     "free",	       "dlopen",       "dlclose",
					     "pthread_create", "pthread_join", "exit",
					     "__cxa_atexit",   "realpath" };

	for (size_t i = 0; i < ARRAY_COUNT(names); i++)
		if (strcmp(name, names[i]) == 0)
			return true;
	return false;
}

static void bind_to_libc(const struct loaded_image *object, const char *name, void **slot,
			 const void *context)
{
	const struct libc_images *in = context;

	if (!*slot || bindings_holds(&in->libc, *slot) || bindings_holds(&in->threads, *slot) ||
	    stays_with_host(name))
		return;

	const struct loaded_image *home =
		bindings_find(&in->libc, name, NULL) ? &in->libc : &in->threads;
	const ElfW(Sym) *symbol = bindings_find(home, name, NULL);
	unsigned type = symbol ? ELF64_ST_TYPE(symbol->st_info) : STT_NOTYPE;

	if (type == STT_FUNC)
		bindings_overwrite(object, slot, home->base + symbol->st_value);
	else if (type == STT_GNU_IFUNC)
		bindings_overwrite(
			object, slot,
			(uintptr_t)arch_resolve_function((void *)(home->base + symbol->st_value)));
}

void imports_bind_to_libc(const void *address)
{
	struct loaded_image object = objects_image_holding(address);

	bindings_list(&object, BINDINGS_IMPORTS, bind_to_libc,
		      &(struct libc_images){ objects_image_holding(libc_address()),
					     objects_image_holding(libc_threads_address()) });
}

static struct family {
	size_t count;
	struct loaded_image libc, members[MAX_FAMILY];
} family;

static void add_if_marked(const struct loaded_image *object, const void *mark)
{
	const char *const *path = objects_holding(object->segments).name;

	if (path && strstr(basename(*path), mark) && family.count < MAX_FAMILY)
		family.members[family.count++] = *object;
}

static void bind_within_family(const struct loaded_image *object, const char *name, void **slot,
			       const void *unused)
{
	uintptr_t own = 0;

	(void)unused;
	if (bindings_holds(&family.libc, *slot))
		return;
	for (const struct loaded_image *member = family.members;
	     member < family.members + family.count; member++) {
		const ElfW(Sym) *symbol = bindings_find(member, name, NULL);

		if (bindings_holds(member, *slot))
			return;
		if (!own && symbol)
			own = member->base + symbol->st_value;
	}
	if (own)
		bindings_overwrite(object, slot, own);
}

void imports_bind_among(const char *mark)
{
	family.libc = objects_image_holding(libc_address());
	objects_list_images(add_if_marked, mark);
	for (size_t i = 0; family.count > 1 && i < family.count; i++)
		bindings_list(&family.members[i], BINDINGS_ALL, bind_within_family, NULL);
}
