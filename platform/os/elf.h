/* elf.h - the headers of a 64-bit ELF file. Context: thread.
 *
 * libelf would do, but no distribution has an Arm archive of it that can go in a shared library. */
#pragma once

#include <elf.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct elf {
	int fd; /* the caller's */
	Elf64_Ehdr header;
	Elf64_Phdr *segments;
	Elf64_Shdr *sections;
	size_t segment_count, section_count; /* zero for a table that cannot be read */
};

/* False if it is not ELF. A 32-bit file has only header.e_ident. Call elf_forget in any case. */
bool elf_read_headers(struct elf *elf, int fd);
void elf_forget(struct elf *elf);

/* False unless all of it is there. */
bool elf_read_at(const struct elf *elf, uint64_t at, void *to, size_t size);

/* NULL if there is none. */
const Elf64_Shdr *elf_section(const struct elf *elf, size_t index);
const Elf64_Shdr *elf_section_of_type(const struct elf *elf, uint32_t type);
const Elf64_Shdr *elf_section_named(const struct elf *elf, const char *name);
/* Quicker, since most sections are loaded. */
const Elf64_Shdr *elf_unloaded_section_named(const struct elf *elf, const char *name);

/* Reads from the string table in section `table`. False if the string is empty or missing. */
bool elf_read_string(const struct elf *elf, size_t table, uint64_t offset, char *text, size_t size);

#define elf_for_each_section(section, elf)                                                         \
	for (const Elf64_Shdr *(section) = elf_section(elf, 0); section;                           \
	     (section) = elf_section(elf, (size_t)((section) - (elf)->sections) + 1))
