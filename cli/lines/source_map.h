/* source_map.h - from an address to its source lines and inlined calls, by DWARF.
 *
 * libdw finds a unit only by .debug_aranges, which clang leaves out, and a function only by reading
 * its whole unit. So this keeps its own index of both. */
#pragma once

#include "cli/lines/scope_names.h"

#include <elfutils/libdw.h>
#include <stdbool.h>

enum {
	SOURCE_MAP_MAX_FRAMES = 128
};

/* The texts last as long as the map and its Dwarf, and may be NULL. */
struct source_frame {
	const char *symbol;	   /* mangled, if DWARF has that */
	const char *file, *folder; /* which the file is relative to */
	const char *owner;	   /* for a static function of C, the file that declares it */
	int line;
};

struct source_ranges {
	struct source_range *all;
	size_t count, capacity;
};

/* A zeroed one is empty. */
struct source_map {
	struct source_ranges ranges; /* of the units */
	struct source_unit *units;
	size_t unit_count, unit_capacity;
	struct scope_names names;
	char *package;
	bool lacks_split_units; /* which have the inlined calls */
	bool out_of_memory;
};

/* `package` is the path of a .dwp file, which need not exist. */
void source_map_read(struct source_map *map, Dwarf *dwarf, const char *package);
/* Gives the innermost first, and returns how many: none if the address has no line. */
size_t source_map_find(struct source_map *map, Dwarf_Addr address,
		       struct source_frame frames[SOURCE_MAP_MAX_FRAMES]);
void source_map_clear(struct source_map *map);
