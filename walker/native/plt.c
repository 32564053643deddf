#include "walker/native/plt.h"

#include "platform/arch/plt.h"

#include <string.h>
#include <sys/param.h>

enum {
	CHUNK = 256
};

/* Any section whose name starts with .plt. NULL if none holds the address. */
static const Elf64_Shdr *section_holding(const struct elf_file *file, uint64_t address)
{
	char name[sizeof(".plt")];

	elf_for_each_section(section, &file->elf) {
		if (section->sh_flags & SHF_EXECINSTR &&
		    address - section->sh_addr < section->sh_size)
			return elf_read_string(&file->elf, file->elf.header.e_shstrndx,
					       section->sh_name, name, sizeof(name)) &&
					       strcmp(name, ".plt") == 0
				       ? section
				       : NULL;
	}
	return NULL;
}

bool plt_holds(const struct elf_file *file, uint32_t offset)
{
	return section_holding(file, file->module->image.link_base + offset);
}

/* The link address of the slot that the stub at `address` jumps through, or zero. */
static uint64_t slot_for(const struct elf_file *file, uint64_t address)
{
	const Elf64_Shdr *section = section_holding(file, address);
	uint8_t code[PLT_WINDOW] = { 0 };

	if (!section)
		return 0;

	uint64_t start = plt_window_start(section, address - section->sh_addr);

	if (!elf_read_at(&file->elf, section->sh_offset + start, code,
			 MIN(sizeof(code), section->sh_size - start)))
		return 0;
	return plt_slot(section, code, section->sh_addr + start, address);
}

/* From the end: a large library starts with megabytes of relocations that have no symbol. */
static size_t symbol_for_slot(const struct elf_file *file, const Elf64_Shdr *section, uint64_t slot)
{
	Elf64_Rela chunk[CHUNK];

	for (uint64_t left = section->sh_size / sizeof(*chunk); left > 0;) {
		size_t count = left < CHUNK ? left : CHUNK;

		left -= count;
		if (!elf_read_at(&file->elf, section->sh_offset + left * sizeof(*chunk), chunk,
				 count * sizeof(*chunk)))
			return 0;
		for (size_t i = 0; i < count; i++)
			if (chunk[i].r_offset == slot)
				return ELF64_R_SYM(chunk[i].r_info);
		if (ELF64_R_TYPE(chunk[0].r_info) == ARCH_RELATIVE_RELOCATION)
			return 0;
	}
	return 0;
}

static bool read_symbol_name(const struct elf *elf, size_t table_index, size_t index, char *name,
			     size_t size)
{
	const Elf64_Shdr *table = elf_section(elf, table_index);
	Elf64_Sym symbol;

	return table &&
	       elf_read_at(elf, table->sh_offset + index * sizeof(symbol), &symbol,
			   sizeof(symbol)) &&
	       elf_read_string(elf, table->sh_link, symbol.st_name, name, size);
}

bool plt_target(const struct elf_file *file, uint32_t offset, char *name, size_t size)
{
	uint64_t slot = slot_for(file, file->module->image.link_base + offset);
	size_t index;

	elf_for_each_section(section, &file->elf) {
		if (slot && section->sh_type == SHT_RELA && section->sh_flags & SHF_ALLOC &&
		    (index = symbol_for_slot(file, section, slot)))
			return read_symbol_name(&file->elf, section->sh_link, index, name, size);
	}
	return false;
}
