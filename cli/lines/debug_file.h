/* debug_file.h - a binary and its debug information, as libdw finds them. */
#pragma once

#include <elfutils/libdwfl.h>
#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

struct debug_file {
	Dwfl *session;
	Dwfl_Module *module;
	struct debug_symbol *symbols;
	size_t symbol_count;
	bool has_symbols;
};

/* Takes the file at `path` under `root`, or else any with that build id, which is in hexadecimal.
 * False if there is none. It must be closed either way. */
bool debug_file_open(struct debug_file *file, const char *root, const char *path,
		     const char *build_id);
void debug_file_close(struct debug_file *file);

/* Where its .dwp would be: beside the binary, or else its debug file. */
void debug_file_package(const struct debug_file *file, char path[PATH_MAX]);

/* From an offset in the binary to the module's address. False if no segment has it. */
bool debug_file_address(const struct debug_file *file, uint64_t offset, Dwarf_Addr *address);

/* Of the function at such an address, or NULL. */
const char *debug_file_symbol(struct debug_file *file, Dwarf_Addr address);
