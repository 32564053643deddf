/* symbols.h - a module's function symbols, sorted. Context: the consumer.
 *
 * Twelve bytes are kept for each. A large string table stays on disk. */
#pragma once

#include "walker/native/elf_file.h"

struct symbol {
	uint32_t start;
	uint32_t size : 31;
	uint32_t is_unsized : 1; /* the size is only a bound: the end of its section */
	uint32_t name;
};

/* From .symtab, a debug file or .dynsym, whichever comes first. NULL if the module is gone, or
 * memory is. */
struct symbols *symbols_load(struct module *module);
void symbols_free(struct symbols *symbols);

const struct symbol *symbols_find(const struct symbols *symbols, uint32_t offset);

/* The plainest of the symbol's aliases. False if the file has changed since it was loaded. */
bool symbols_name(const struct symbols *symbols, const struct symbol *symbol, char *name,
		  size_t size);
/* Names the source file of a static function, if a function of another file has its name too. The
 * first call for such a function reads all of the module's names. */
bool symbols_source_if_ambiguous(struct symbols *symbols, const struct symbol *symbol, char *source,
				 size_t size);
/* Closes the file that symbols_name has left open, if any. */
void symbols_close_file(void);
