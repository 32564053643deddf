#include "walker/native/plt.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum {
	STUB_BYTES = 16,
	JUMP_BYTES = 6,
	CHUNK = 256,
};

/* A stub is `jmp *slot(%rip)`, perhaps after an endbr64. Returns the slot's link address, or 0. */
static uint64_t slot_of_stub(const struct elf_file *file, const GElf_Shdr *section,
			     uint64_t address)
{
	size_t size = section->sh_entsize == 8 ? 8 : STUB_BYTES;
	uint64_t start = address - (address - section->sh_addr) % size;
	unsigned char stub[STUB_BYTES], *jump;
	int32_t distance;

	if (!elf_file_read(file, start - file->module->image.link_base, stub, size) ||
	    !(jump = memmem(stub, size - sizeof(distance), "\xff\x25", 2)))
		return 0;
	memcpy(&distance, jump + 2, sizeof(distance));
	return start + (uint64_t)(jump - stub + JUMP_BYTES + distance);
}

static uint64_t slot_for(const struct elf_file *file, uint64_t address)
{
	GElf_Shdr header;
	size_t names;

	if (elf_getshdrstrndx(file->elf, &names) != 0)
		return 0;
	for (Elf_Scn *section = NULL; (section = elf_file_next_section(file, section, &header));) {
		if (!(header.sh_flags & SHF_EXECINSTR) ||
		    address - header.sh_addr >= header.sh_size)
			continue;

		const char *name = elf_strptr(file->elf, names, header.sh_name);

		return name && strncmp(name, ".plt", 4) == 0 ? slot_of_stub(file, &header, address)
							     : 0;
	}
	return 0;
}

/* From the end: a large library starts with megabytes of relocations that have no symbol. */
static size_t symbol_for_slot(const struct elf_file *file, const GElf_Shdr *section, uint64_t slot)
{
	Elf64_Rela chunk[CHUNK];

	for (uint64_t left = section->sh_size / sizeof(*chunk); left > 0;) {
		size_t count = left < CHUNK ? left : CHUNK;

		left -= count;
		if (pread(file->fd, chunk, count * sizeof(*chunk),
			  (off_t)(section->sh_offset + left * sizeof(*chunk))) !=
		    (ssize_t)(count * sizeof(*chunk)))
			return 0;
		for (size_t i = 0; i < count; i++)
			if (chunk[i].r_offset == slot)
				return ELF64_R_SYM(chunk[i].r_info);
		if (ELF64_R_TYPE(chunk[0].r_info) == R_X86_64_RELATIVE)
			return 0;
	}
	return 0;
}

static bool read_symbol_name(const struct elf_file *file, size_t table_index, size_t index,
			     char *name, size_t size)
{
	GElf_Shdr table, strings;
	Elf64_Sym symbol;

	if (!gelf_getshdr(elf_getscn(file->elf, table_index), &table) ||
	    !gelf_getshdr(elf_getscn(file->elf, table.sh_link), &strings) ||
	    pread(file->fd, &symbol, sizeof(symbol),
		  (off_t)(table.sh_offset + index * sizeof(symbol))) != sizeof(symbol))
		return false;

	ssize_t length =
		pread(file->fd, name, size - 1, (off_t)(strings.sh_offset + symbol.st_name));

	name[length > 0 ? length : 0] = '\0';
	return name[0] != '\0';
}

bool plt_target(const struct elf_file *file, uint32_t offset, char *name, size_t size)
{
	uint64_t slot = slot_for(file, file->module->image.link_base + offset);
	GElf_Shdr header;
	size_t index;

	for (Elf_Scn *section = NULL;
	     slot && (section = elf_file_next_section(file, section, &header));)
		if (header.sh_type == SHT_RELA && header.sh_flags & SHF_ALLOC &&
		    (index = symbol_for_slot(file, &header, slot)))
			return read_symbol_name(file, header.sh_link, index, name, size);
	return false;
}
