#include "platform/os/elf.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

bool elf_read_at(const struct elf *elf, uint64_t at, void *to, size_t size)
{
	return pread(elf->fd, to, size, (off_t)at) == (ssize_t)size;
}

static void *read_table(const struct elf *elf, uint64_t at, size_t size)
{
	void *table = size ? malloc(size) : NULL;

	if (table && elf_read_at(elf, at, table, size))
		return table;
	free(table);
	return NULL;
}

bool elf_read_headers(struct elf *elf, int fd)
{
	const Elf64_Ehdr *header = &elf->header;

	*elf = (struct elf){ .fd = fd };
	if (!elf_read_at(elf, 0, &elf->header, sizeof(*header)) ||
	    memcmp(header->e_ident, ELFMAG, SELFMAG) != 0)
		return false;
	if (header->e_ident[EI_CLASS] != ELFCLASS64)
		return true;
	elf->segments = read_table(elf, header->e_phoff, header->e_phnum * sizeof(Elf64_Phdr));
	elf->segment_count = elf->segments ? header->e_phnum : 0;
	elf->sections = read_table(elf, header->e_shoff, header->e_shnum * sizeof(Elf64_Shdr));
	elf->section_count = elf->sections ? header->e_shnum : 0;
	return true;
}

void elf_forget(struct elf *elf)
{
	free(elf->segments);
	free(elf->sections);
	*elf = (struct elf){ .fd = -1 };
}

const Elf64_Shdr *elf_section(const struct elf *elf, size_t index)
{
	return index < elf->section_count ? &elf->sections[index] : NULL;
}

const Elf64_Shdr *elf_section_of_type(const struct elf *elf, uint32_t type)
{
	elf_for_each_section(section, elf) {
		if (section->sh_type == type)
			return section;
	}
	return NULL;
}

bool elf_read_string(const struct elf *elf, size_t table, uint64_t offset, char *text, size_t size)
{
	const Elf64_Shdr *strings = elf_section(elf, table);
	ssize_t length =
		strings && offset < strings->sh_size
			? pread(elf->fd, text, size - 1, (off_t)(strings->sh_offset + offset))
			: 0;

	text[length > 0 ? length : 0] = '\0';
	return *text;
}

static const Elf64_Shdr *find_section(const struct elf *elf, const char *name,
				      uint64_t without_flags)
{
	char found[64];

	elf_for_each_section(section, elf) {
		if (!(section->sh_flags & without_flags) &&
		    elf_read_string(elf, elf->header.e_shstrndx, section->sh_name, found,
				    sizeof(found)) &&
		    strcmp(found, name) == 0)
			return section;
	}
	return NULL;
}

const Elf64_Shdr *elf_section_named(const struct elf *elf, const char *name)
{
	return find_section(elf, name, 0);
}

const Elf64_Shdr *elf_unloaded_section_named(const struct elf *elf, const char *name)
{
	return find_section(elf, name, SHF_ALLOC);
}
