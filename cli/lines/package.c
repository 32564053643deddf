/* The linker sends the command's calls of open here. The index is in section 7.3.5 of DWARF 5, and
 * GNU's version 2 has the same layout. */
#include "cli/lines/package.h"

#include "platform/base/array.h"

#include <fcntl.h>
#include <gelf.h>
#include <stdarg.h>
#include <string.h>

struct index_header {
	uint32_t version, columns, units, slots;
};

/* By their numbers in the index. Version 2 has no range lists, and another section as number 8. */
static const char *const section_names[] = {
	[1] = ".debug_info.dwo",	[3] = ".debug_abbrev.dwo",   [4] = ".debug_line.dwo",
	[6] = ".debug_str_offsets.dwo", [8] = ".debug_rnglists.dwo",
};

/* While libdw looks for a split unit. */
static _Thread_local struct {
	const char *package;
	uint64_t id;
	bool is_open;
} wanted;

int __real_open(const char *path, int flags, ...);
int __wrap_open(const char *path, int flags, ...);

int __wrap_open(const char *path, int flags, ...)
{
	va_list rest;

	va_start(rest, flags);

	bool has_mode = flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE;
	int fd = __real_open(path, flags, has_mode ? va_arg(rest, mode_t) : 0);

	va_end(rest);
	if (!wanted.package)
		return fd;
	wanted.is_open = fd < 0;
	return fd < 0 ? __real_open(wanted.package, O_RDONLY | O_NONBLOCK | O_CLOEXEC) : fd;
}

bool package_find_split_unit(const char *package, Dwarf_Die *skeleton, Dwarf_Die *split)
{
	*split = (Dwarf_Die){ 0 };
	if (dwarf_cu_info(skeleton->cu, NULL, NULL, NULL, NULL, &wanted.id, NULL, NULL) != 0)
		return false;
	wanted.package = package;
	dwarf_cu_info(skeleton->cu, NULL, NULL, NULL, split, NULL, NULL, NULL);
	wanted.package = NULL;
	wanted.is_open = false;
	return split->addr;
}

static Elf_Scn *section_named(Elf *elf, const char *wanted_name)
{
	size_t names = 0;
	GElf_Shdr header;

	elf_getshdrstrndx(elf, &names);
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		const char *name = gelf_getshdr(section, &header)
					   ? elf_strptr(elf, names, header.sh_name)
					   : NULL;

		if (name && strcmp(name, wanted_name) == 0)
			return section;
	}
	return NULL;
}

/* libdw takes a file that has an index for no split file at all. */
static Elf_Data *take_index(Elf *elf, const char *name)
{
	Elf_Scn *section = section_named(elf, name);
	GElf_Shdr header;

	if (!gelf_getshdr(section, &header))
		return NULL;
	header.sh_name = 0;
	gelf_update_shdr(section, &header);
	return elf_getdata(section, NULL);
}

/* The 32-bit word with that number after the header. Zero beyond the end. */
static uint32_t word_at(const Elf_Data *index, uint64_t number)
{
	uint32_t word = 0;

	if (number < (index->d_size - sizeof(struct index_header)) / sizeof(word))
		memcpy(&word,
		       (char *)index->d_buf + sizeof(struct index_header) + number * sizeof(word),
		       sizeof(word));
	return word;
}

/* Counting from 1. Zero if the unit is not there. */
static uint32_t find_row(const Elf_Data *index, uint64_t slots, uint64_t id)
{
	uint64_t mask = slots - 1, slot = id & mask;

	for (uint64_t tries = 0; tries < slots; tries++, slot = (slot + (id >> 32 | 1)) & mask) {
		uint32_t row = word_at(index, 2 * slots + slot);

		if (!row ||
		    (word_at(index, 2 * slot) | (uint64_t)word_at(index, 2 * slot + 1) << 32) == id)
			return row;
	}
	return 0;
}

void package_narrow(Elf *elf)
{
	Elf_Data *index = wanted.is_open ? take_index(elf, ".debug_cu_index") : NULL;
	struct index_header header;

	if (!index || !index->d_buf || index->d_size < sizeof(header))
		return;
	take_index(elf, ".debug_tu_index");
	memcpy(&header, index->d_buf, sizeof(header));

	uint64_t row = header.slots < index->d_size ? find_row(index, header.slots, wanted.id) : 0;
	uint64_t table = 3 * (uint64_t)header.slots, columns = header.columns;

	for (uint64_t column = 0; column < columns && column < ARRAY_COUNT(section_names);
	     column++) {
		uint32_t number = word_at(index, table + column);
		uint32_t offset = word_at(index, table + row * columns + column);
		uint32_t size = word_at(index, table + (header.units + row) * columns + column);
		Elf_Data *data =
			number < ARRAY_COUNT(section_names) && section_names[number]
				? elf_getdata(section_named(elf, section_names[number]), NULL)
				: NULL;

		if (!data)
			continue;

		bool fits = row && data->d_buf && (uint64_t)offset + size <= data->d_size;

		data->d_buf = (char *)data->d_buf + (fits ? offset : 0);
		data->d_size = fits ? size : 0;
	}
}
