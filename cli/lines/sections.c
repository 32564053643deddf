/* The linker sends libdw's own calls of dwarf_begin_elf here. */
#include "cli/lines/sections.h"

#include "cli/lines/package.h"
#include "platform/base/array.h"

#include <elfutils/libdw.h>
#include <gelf.h>
#include <libdeflate.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <zstd.h>

enum {
	COMPRESSED_BY_ZSTD = 2, /* ELFCOMPRESS_ZSTD, which older headers lack */
	MOST_EXPANSION = 4096,
};

static struct {
	size_t holds, count, capacity;
	void **all;
} expanded;

void sections_hold(void)
{
	expanded.holds++;
}

void sections_release(void)
{
	if (--expanded.holds)
		return;
	while (expanded.count)
		free(expanded.all[--expanded.count]);
}

/* Variables, macros, indices of names and unwind rules. */
static bool is_of_no_use(const char *name)
{
	static const char *const starts[] = { ".debug_loc", ".debug_mac", ".debug_pub",
					      ".debug_frame" };

	for (size_t i = 0; i < ARRAY_COUNT(starts); i++)
		if (strncmp(name, starts[i], strlen(starts[i])) == 0)
			return true;
	return false;
}

static bool expand(const GElf_Chdr *header, const char *from, size_t size, void *to)
{
	if (header->ch_type == COMPRESSED_BY_ZSTD)
		return ZSTD_decompress(to, header->ch_size, from, size) == header->ch_size;

	struct libdeflate_decompressor *decompressor =
		header->ch_type == ELFCOMPRESS_ZLIB ? libdeflate_alloc_decompressor() : NULL;
	bool is_whole = decompressor &&
			libdeflate_zlib_decompress(decompressor, from, size, to, header->ch_size,
						   NULL) == LIBDEFLATE_SUCCESS;

	libdeflate_free_decompressor(decompressor);
	return is_whole;
}

static bool replace_data(Elf *elf, Elf_Scn *section, GElf_Shdr *header)
{
	size_t skipped = gelf_fsize(elf, ELF_T_CHDR, 1, EV_CURRENT);
	Elf_Data *data = elf_getdata(section, NULL);
	GElf_Chdr compression;

	if (!data || !gelf_getchdr(section, &compression) ||
	    compression.ch_size / MOST_EXPANSION > data->d_size ||
	    !array_reserve(expanded.all, expanded.capacity, expanded.count + 1))
		return false;

	void *bytes = malloc(compression.ch_size ?: 1);

	if (!bytes ||
	    !expand(&compression, (char *)data->d_buf + skipped, data->d_size - skipped, bytes)) {
		free(bytes);
		return false;
	}
	data->d_buf = expanded.all[expanded.count++] = bytes;
	data->d_size = header->sh_size = compression.ch_size;
	data->d_type = ELF_T_BYTE;
	return true;
}

Dwarf *__real_dwarf_begin_elf(Elf *elf, Dwarf_Cmd command, Elf_Scn *group);
Dwarf *__wrap_dwarf_begin_elf(Elf *elf, Dwarf_Cmd command, Elf_Scn *group);

Dwarf *__wrap_dwarf_begin_elf(Elf *elf, Dwarf_Cmd command, Elf_Scn *group)
{
	size_t names = 0;
	GElf_Shdr header;

	elf_getshdrstrndx(elf, &names);
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		const char *name = gelf_getshdr(section, &header)
					   ? elf_strptr(elf, names, header.sh_name)
					   : NULL;

		if (!name || !(header.sh_flags & SHF_COMPRESSED) ||
		    strncmp(name, ".debug_", strlen(".debug_")) != 0)
			continue;
		if (is_of_no_use(name) || !replace_data(elf, section, &header))
			header.sh_type = SHT_NOBITS;
		header.sh_flags &= ~(GElf_Xword)SHF_COMPRESSED;
		gelf_update_shdr(section, &header);
	}
	package_narrow(elf);
	return __real_dwarf_begin_elf(elf, command, group);
}
