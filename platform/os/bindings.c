#include "platform/os/bindings.h"

#include "platform/arch/arch.h"
#include "platform/os/dynamic.h"

#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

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

bool bindings_holds(const struct loaded_image *object, const void *address)
{
	return segment_holding(object, PT_LOAD, address);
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

/* The host may have protected its own data, and musl leaves its own tables open, beside memory that
 * it allocates. The kernel adds nothing to the word, or fails. */
static bool can_write(void *word)
{
	return syscall(SYS_futex, word, FUTEX_WAKE_OP_PRIVATE, 0, 0, word,
		       FUTEX_OP(FUTEX_OP_ADD, 0, FUTEX_OP_CMP_EQ, 0)) >= 0;
}

void bindings_overwrite(const struct loaded_image *object, void *word, uintptr_t value)
{
	size_t size = (size_t)getpagesize();
	void *page = (void *)((uintptr_t)word & -size);
	int protection = protection_of(object, word);
	bool is_writable = can_write(word);

	if (!is_writable &&
	    (protection & PROT_WRITE || mprotect(page, size, protection | PROT_WRITE) != 0))
		return;
	/* A thread that follows it finds the import's original in place. */
	__atomic_store_n((uintptr_t *)word, value, __ATOMIC_RELEASE);
	if (!is_writable)
		mprotect(page, size, protection);
}

static unsigned kind_of(const ElfW(Rela) * entry)
{
	unsigned type = ELF64_R_TYPE(entry->r_info);

	if (arch_relocation_is_import(type))
		return type == ARCH_CALL_RELOCATION ? BINDINGS_CALLS : BINDINGS_ADDRESSES;
	return type == ARCH_POINTER_RELOCATION && !entry->r_addend &&
			       entry->r_offset % sizeof(void *) == 0
		       ? BINDINGS_POINTERS
		       : 0;
}

void bindings_list(const struct loaded_image *object, unsigned kinds,
		   void (*found)(const struct loaded_image *object, const char *name, void **slot,
				 const void *context),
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
			if (kind_of(&entries[i]) & kinds)
				found(object,
				      names + symbols[ELF64_R_SYM(entries[i].r_info)].st_name,
				      (void **)(object->base + entries[i].r_offset), context);
	}
}

ElfW(Sym) * bindings_find(const struct loaded_image *object, const char *name,
			  const ElfW(Sym) * previous)
{
	struct dynamic dynamic = dynamic_of(object);

	return (void *)dynamic_find(DIRECT, &dynamic, name, (uintptr_t)previous, &(Elf64_Sym){ 0 });
}

void *bindings_function(const struct loaded_image *object, const char *name, size_t *size)
{
	const ElfW(Sym) *symbol = bindings_find(object, name, NULL);

	if (!symbol || ELF64_ST_TYPE(symbol->st_info) != STT_FUNC)
		return NULL;
	if (size)
		*size = symbol->st_size;
	return (void *)(object->base + symbol->st_value);
}

void bindings_redefine(const struct loaded_image *object, const char *name, const void *from,
		       const void *to)
{
	for (ElfW(Sym) *symbol = NULL; (symbol = bindings_find(object, name, symbol));)
		if (object->base + symbol->st_value == (uintptr_t)from)
			bindings_overwrite(object, &symbol->st_value, (uintptr_t)to - object->base);
}
