#include "os/imports.h"

#include "arch/arch.h"
#include "os/dynamic.h"
#include "os/libc.h"
#include "os/objects.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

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

static const ElfW(Phdr) *
	segment_holding(const struct loaded_image *object, unsigned type, const void *at)
{
	for (size_t i = 0; i < object->segment_count; i++) {
		const ElfW(Phdr) *segment = &object->segments[i];

		if (segment->p_type == type &&
		    (uintptr_t)at - object->base - segment->p_vaddr < segment->p_memsz)
			return segment;
	}
	return NULL;
}

/* Nothing is unloaded meanwhile, so nothing need be probed. */
#define DIRECT (&(struct guard){ .trapped = GUARD_ANYWHERE })

static struct dynamic dynamic_of(const struct loaded_image *object)
{
	for (size_t i = 0; i < object->segment_count; i++)
		if (object->segments[i].p_type == PT_DYNAMIC)
			return dynamic_read(DIRECT, object->base,
					    object->base + object->segments[i].p_vaddr);
	return (struct dynamic){ 0 };
}

static int protection_of(const struct loaded_image *object, const void *word)
{
	const ElfW(Phdr) *segment = segment_holding(object, PT_LOAD, word);
	const void *page_end = (const void *)((uintptr_t)word | ((uintptr_t)getpagesize() - 1));

	/* The loader protects only the whole pages of that segment. */
	if (segment_holding(object, PT_GNU_RELRO, page_end))
		return PROT_READ;
	return PROT_READ | (segment->p_flags & PF_W ? PROT_WRITE : 0) |
	       (segment->p_flags & PF_X ? PROT_EXEC : 0);
}

static void overwrite(const struct loaded_image *object, void *word, uintptr_t value)
{
	size_t size = (size_t)getpagesize();
	void *page = (void *)((uintptr_t)word & -size);
	int protection = protection_of(object, word);
	bool is_writable = protection & PROT_WRITE;

	if (!is_writable && mprotect(page, size, protection | PROT_WRITE) != 0)
		return;
	/* A thread that follows it finds the import's original in place. */
	__atomic_store_n((uintptr_t *)word, value, __ATOMIC_RELEASE);
	if (!is_writable)
		mprotect(page, size, protection);
}

static bool is_slot(const ElfW(Rela) * entry, bool with_pointers)
{
	unsigned type = ELF64_R_TYPE(entry->r_info);

	return arch_relocation_is_import(type) ||
	       (with_pointers && type == ARCH_POINTER_RELOCATION && !entry->r_addend);
}

/* Passes on each entry that the loader fills with a symbol's address, and perhaps pointers in data.
 */
static void list_slots(const struct loaded_image *object, bool with_pointers,
		       void (*found)(const struct loaded_image *object, const char *name,
				     void **slot, const void *context),
		       const void *context)
{
	static const long tags[][2] = { { DT_RELA, DT_RELASZ }, { DT_JMPREL, DT_PLTRELSZ } };
	struct dynamic dynamic = dynamic_of(object);
	const ElfW(Sym) *symbols = (const void *)dynamic.symbols;
	const char *names = (const char *)dynamic.names;

	for (size_t table = 0; symbols && table < 2; table++) {
		const ElfW(Rela) *entries = (void *)dynamic_table(DIRECT, &dynamic, tags[table][0]);
		size_t count = dynamic_value(DIRECT, &dynamic, tags[table][1]) / sizeof(*entries);

		/* Those with no symbol come first, and are most of them. */
		for (size_t i = table ? 0 : dynamic_value(DIRECT, &dynamic, DT_RELACOUNT);
		     i < count; i++)
			if (is_slot(&entries[i], with_pointers))
				found(object,
				      names + symbols[ELF64_R_SYM(entries[i].r_info)].st_name,
				      (void **)(object->base + entries[i].r_offset), context);
	}
}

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
			overwrite(object, slot, (uintptr_t)import->replacement);
	}
}

static void redirect_object(const struct loaded_image *object, const void *redirection)
{
	if (!segment_holding(object, PT_LOAD, imports_redirect) &&
	    !segment_holding(object, PT_LOAD, libc_address()) &&
	    !segment_holding(object, PT_LOAD, libc_threads_address()))
		list_slots(object, false, redirect_slot, redirection);
}

/* The next symbol of that name after `previous`, which may be NULL. There is one for each version.
 */
static ElfW(Sym) *
	find_symbol(const struct loaded_image *object, const char *name, const ElfW(Sym) * previous)
{
	struct dynamic dynamic = dynamic_of(object);

	return (void *)dynamic_find(DIRECT, &dynamic, name, (uintptr_t)previous, &(Elf64_Sym){ 0 });
}

static void redirect_definition(const struct loaded_image *libc, const struct import *import)
{
	ElfW(Sym) *symbol = find_symbol(libc, import->name, NULL);

	if (!symbol || ELF64_ST_TYPE(symbol->st_info) != STT_FUNC)
		return;

	uintptr_t value = symbol->st_value;

	*(void **)import->original = (void *)(libc->base + value);
	for (; symbol; symbol = find_symbol(libc, import->name, symbol))
		if (symbol->st_value == value)
			overwrite(libc, &symbol->st_value,
				  (uintptr_t)import->replacement - libc->base);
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

	list_slots(&object, false, redirect_slot,
		   &(struct redirection){ .tables = tables, .takes_any = true });
}

void imports_bind_own(const char *const *names, size_t count)
{
	struct loaded_image libc = objects_image_holding(libc_address());

	for (size_t i = 0; i < count; i++) {
		const ElfW(Sym) *symbol = find_symbol(&libc, names[i], NULL);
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
	if (segment_holding(&family.libc, PT_LOAD, *slot))
		return;
	for (const struct loaded_image *member = family.members;
	     member < family.members + family.count; member++) {
		const ElfW(Sym) *symbol = find_symbol(member, name, NULL);

		if (segment_holding(member, PT_LOAD, *slot))
			return;
		if (!own && symbol)
			own = member->base + symbol->st_value;
	}
	if (own)
		overwrite(object, slot, own);
}

void imports_bind_among(const char *mark)
{
	family.libc = objects_image_holding(libc_address());
	objects_list_images(add_if_marked, mark);
	for (size_t i = 0; family.count > 1 && i < family.count; i++)
		list_slots(&family.members[i], true, bind_within_family, NULL);
}
