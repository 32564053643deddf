#include "platform/os/imports.h"

#include "platform/arch/arch.h"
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
		bindings_list(object, false, redirect_slot, redirection);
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

	bindings_list(&object, false, redirect_slot,
		      &(struct redirection){ .tables = tables, .takes_any = true });
}

void imports_bind_own(const char *const *names, size_t count)
{
	struct loaded_image libc = objects_image_holding(libc_address());

	for (size_t i = 0; i < count; i++) {
		const ElfW(Sym) *symbol = bindings_find(&libc, names[i], NULL);
		void *address = symbol ? (void *)(libc.base + symbol->st_value) : NULL;

		if (address && ELF64_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC)
			address = arch_resolve_function(address);
		imports_redirect_in(imports_redirect,
				    &(struct import){ names[i], address, &address });
	}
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
		bindings_list(&family.members[i], true, bind_within_family, NULL);
}
