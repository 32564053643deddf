/* dynamic.h - the symbols that a loaded object exports, in this process or another.
 * Context: thread. */
#pragma once

#include "platform/arch/guard.h"

#include <elf.h>

/* Addresses; zero for what it lacks. */
struct dynamic {
	uintptr_t base, section;
	uintptr_t symbols, names, gnu_hash, hash;
};

struct dynamic dynamic_read(struct guard *guard, uintptr_t base, uintptr_t section);

/* An entry of its dynamic section, as a number or as the address of a table. */
uintptr_t dynamic_value(struct guard *guard, const struct dynamic *object, long tag);
uintptr_t dynamic_table(struct guard *guard, const struct dynamic *object, long tag);

/* The entries in its table of symbols, or zero if that cannot be told. */
size_t dynamic_symbol_count(struct guard *guard, const struct dynamic *object);

/* Copies a definition of the name, and returns where its entry is, or zero. There is one for each
 * version: `previous` is zero, or the last result. */
uintptr_t dynamic_find(struct guard *guard, const struct dynamic *object, const char *name,
		       uintptr_t previous, Elf64_Sym *symbol);
