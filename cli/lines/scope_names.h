/* scope_names.h - the names of functions in DWARF.
 *
 * gcc gives no linkage name to C++ that is private to its file, such as a lambda or a class in an
 * unnamed namespace. Its own name, `operator()` or `step`, would be that of many, so this puts it
 * together from the scopes around it, as the demangler would. */
#pragma once

#include "platform/base/map.h"

#include <elfutils/libdw.h>

/* A zeroed one is empty. */
struct scope_names {
	struct map by_entry;
	char **made;
	size_t count, capacity;
};

/* Mangled, if DWARF has that; NULL if there is none. It lasts until the names are cleared. */
const char *scope_names_of(struct scope_names *names, Dwarf_Die *function);
void scope_names_clear(struct scope_names *names);

/* An attribute's text, or NULL. */
const char *scope_names_text(Dwarf_Die *die, unsigned attribute);

bool scope_names_is_in_c(Dwarf_Die *die);
