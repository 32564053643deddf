#include "cli/lines/debug_file.h"

#include "cli/lines/sections.h"
#include "platform/base/array.h"

#include <ctype.h>
#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct build_id {
	unsigned char bytes[64];
	size_t size;
};

static bool parse_build_id(const char *text, struct build_id *id)
{
	for (id->size = 0; id->size < sizeof(id->bytes) && isxdigit((unsigned char)text[0]) &&
			   isxdigit((unsigned char)text[1]);
	     text += 2)
		id->bytes[id->size++] =
			(unsigned char)strtoul((char[]){ text[0], text[1], 0 }, NULL, 16);
	return !*text;
}

/* A profile may name any path, so what is no plain file is not even opened. */
static int open_if_it_has(const char *path, const struct build_id *id)
{
	struct stat status;
	int fd = stat(path, &status) == 0 && S_ISREG(status.st_mode)
			 ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK)
			 : -1;
	Elf *elf = fd < 0 ? NULL : elf_begin(fd, ELF_C_READ, NULL);
	const void *own = NULL;
	bool matches =
		elf && (!id->size || (dwelf_elf_gnu_build_id(elf, &own) == (ssize_t)id->size &&
				      memcmp(own, id->bytes, id->size) == 0));

	elf_end(elf);
	if (fd >= 0 && !matches)
		close(fd);
	return matches ? fd : -1;
}

/* libdw tries build ids under each absolute folder, then .gnu_debuglink, and then debuginfod if
 * DEBUGINFOD_URLS is set. */
static const Dwfl_Callbacks *callbacks_for(const char *root)
{
	static char folders[3 * PATH_MAX], *path = folders;
	static const Dwfl_Callbacks callbacks = { .find_elf = dwfl_build_id_find_elf,
						  .find_debuginfo = dwfl_standard_find_debuginfo,
						  .debuginfo_path = &path };
	const char *own = getenv("SIGWALK_DEBUG_DIR");
	char absolute[PATH_MAX];

	snprintf(folders, sizeof(folders), ":.debug:/usr/lib/debug:%s/usr/lib/debug:%s", root,
		 own && realpath(own, absolute) ? absolute : "");
	return &callbacks;
}

bool debug_file_open(struct debug_file *file, const char *root, const char *path,
		     const char *build_id)
{
	char rooted[PATH_MAX];
	struct build_id id;
	Dwarf_Addr bias;

	sections_hold();
	*file = (struct debug_file){ .session = dwfl_begin(callbacks_for(root)) };
	if (!file->session || !parse_build_id(build_id, &id))
		return false;
	snprintf(rooted, sizeof(rooted), "%s%s", root, path);

	int fd = open_if_it_has(rooted, &id);

	if (fd >= 0) {
		file->module = dwfl_report_elf(file->session, rooted, rooted, fd, 0, true);
		if (!file->module)
			close(fd);
	} else if (id.size) {
		file->module = dwfl_report_module(file->session, basename(path), 0, INT64_MAX);
		dwfl_module_report_build_id(file->module, id.bytes, id.size, 0);
	}
	dwfl_report_end(file->session, NULL, NULL);
	return file->module && dwfl_module_getelf(file->module, &bias);
}

void debug_file_close(struct debug_file *file)
{
	dwfl_end(file->session);
	free(file->symbols);
	sections_release();
}

void debug_file_package(const struct debug_file *file, char path[PATH_MAX])
{
	const char *binary = NULL, *debug = NULL;

	dwfl_module_info(file->module, NULL, NULL, NULL, NULL, NULL, &binary, &debug);
	snprintf(path, PATH_MAX, "%s.dwp", binary ?: "");
	if (debug && access(path, R_OK) != 0)
		snprintf(path, PATH_MAX, "%s.dwp", debug);
}

bool debug_file_address(const struct debug_file *file, uint64_t offset, Dwarf_Addr *address)
{
	Dwarf_Addr bias;
	Elf *elf = dwfl_module_getelf(file->module, &bias);
	GElf_Phdr segment;

	for (int i = 0; gelf_getphdr(elf, i, &segment); i++) {
		if (segment.p_type == PT_LOAD && offset - segment.p_offset < segment.p_filesz) {
			*address = offset - segment.p_offset + segment.p_vaddr + bias;
			return true;
		}
	}
	return false;
}

struct debug_symbol {
	Dwarf_Addr start, end;
	const char *name;
};

static int by_start(const void *left, const void *right)
{
	const struct debug_symbol *a = left, *b = right;

	return (a->start > b->start) - (a->start < b->start);
}

static int by_holding(const void *address, const void *entry)
{
	const struct debug_symbol *symbol = entry;

	return (*(const Dwarf_Addr *)address >= symbol->end) -
	       (*(const Dwarf_Addr *)address < symbol->start);
}

/* libdw's own search reads the whole table for each address. */
static void read_symbols(struct debug_file *file)
{
	size_t capacity = 0;
	GElf_Sym entry;
	GElf_Addr start;

	file->has_symbols = true;
	for (int i = 0, count = dwfl_module_getsymtab(file->module); i < count; i++) {
		const char *name =
			dwfl_module_getsym_info(file->module, i, &entry, &start, NULL, NULL, NULL);

		if (name && GELF_ST_TYPE(entry.st_info) == STT_FUNC && entry.st_size &&
		    array_reserve(file->symbols, capacity, file->symbol_count + 1))
			file->symbols[file->symbol_count++] =
				(struct debug_symbol){ start, start + entry.st_size, name };
	}
	if (file->symbols)
		qsort(file->symbols, file->symbol_count, sizeof(*file->symbols), by_start);
}

const char *debug_file_symbol(struct debug_file *file, Dwarf_Addr address)
{
	if (!file->has_symbols)
		read_symbols(file);

	const struct debug_symbol *found =
		file->symbols ? bsearch(&address, file->symbols, file->symbol_count,
					sizeof(*file->symbols), by_holding)
			      : NULL;

	return found ? found->name : NULL;
}
