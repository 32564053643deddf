#include "cli/lines/source_map.h"

#include "cli/lines/package.h"
#include "platform/base/array.h"

#include <dwarf.h>
#include <stdlib.h>
#include <string.h>

enum {
	MAX_NESTING = 512
};

struct source_range {
	Dwarf_Addr start, end;
	Dwarf_Die die;
	size_t unit;
};

struct source_unit {
	Dwarf_Die die;
	struct source_ranges functions;
	bool is_skeleton, has_functions;
};

static void add_ranges(struct source_map *map, struct source_ranges *ranges, Dwarf_Die *die,
		       size_t unit)
{
	struct source_range range = { .die = *die, .unit = unit };
	Dwarf_Addr base;

	for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &range.start, &range.end)) > 0;) {
		/* The linker leaves what it has dropped at address 0. */
		if (range.start <= 1 || range.start >= range.end)
			continue;
		if (array_reserve(ranges->all, ranges->capacity, ranges->count + 1) && ranges->all)
			ranges->all[ranges->count++] = range;
		else
			map->out_of_memory = true;
	}
}

/* Of several units that describe one copy of a function, the first is the one it came from. */
static int by_start(const void *left, const void *right)
{
	const struct source_range *a = left, *b = right;

	return a->start != b->start ? (a->start > b->start) - (a->start < b->start)
				    : (a->unit < b->unit) - (a->unit > b->unit);
}

static void sort_ranges(struct source_ranges *ranges)
{
	if (ranges->count)
		qsort(ranges->all, ranges->count, sizeof(*ranges->all), by_start);
}

static struct source_range *range_holding(const struct source_ranges *ranges, Dwarf_Addr address)
{
	size_t low = 0, high = ranges->count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (ranges->all[middle].start <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low && address < ranges->all[low - 1].end ? &ranges->all[low - 1] : NULL;
}

void source_map_read(struct source_map *map, Dwarf *dwarf, const char *package)
{
	struct source_unit unit = { 0 };
	Dwarf_CU *at = NULL;
	uint8_t type;

	map->package = strdup(package);
	while (dwarf_get_units(dwarf, at, &at, NULL, &type, &unit.die, NULL) == 0) {
		if (type != DW_UT_compile && type != DW_UT_skeleton)
			continue;
		unit.is_skeleton = type == DW_UT_skeleton;
		if (!array_reserve(map->units, map->unit_capacity, map->unit_count + 1)) {
			map->out_of_memory = true;
			break;
		}
		add_ranges(map, &map->ranges, &unit.die, map->unit_count);
		map->units[map->unit_count++] = unit;
	}
	sort_ranges(&map->ranges);
}

/* NOLINTNEXTLINE(misc-no-recursion): as deep as scopes nest, up to MAX_NESTING. */
static void add_functions(struct source_map *map, struct source_unit *unit, Dwarf_Die *scope,
			  unsigned nesting)
{
	Dwarf_Die die;

	if (nesting == MAX_NESTING || dwarf_child(scope, &die) != 0)
		return;
	do {
		int tag = dwarf_tag(&die);

		if (tag == DW_TAG_subprogram)
			add_ranges(map, &unit->functions, &die, 0);
		if (tag != DW_TAG_inlined_subroutine)
			add_functions(map, unit, &die, nesting + 1);
	} while (dwarf_siblingof(&die, &die) == 0);
}

/* Finds the inlined call within a scope that holds the address. */
/* NOLINTNEXTLINE(misc-no-recursion): as add_functions. */
static bool find_call(Dwarf_Die *scope, Dwarf_Addr address, Dwarf_Die *call, unsigned nesting)
{
	Dwarf_Die die;

	if (nesting == MAX_NESTING || dwarf_child(scope, &die) != 0)
		return false;
	do {
		int tag = dwarf_tag(&die);

		if (tag == DW_TAG_inlined_subroutine && dwarf_haspc(&die, address) > 0) {
			*call = die;
			return true;
		}
		/* A block may have no ranges of its own. */
		if (tag == DW_TAG_lexical_block && find_call(&die, address, call, nesting + 1))
			return true;
	} while (dwarf_siblingof(&die, &die) == 0);
	return false;
}

static void place_at_call(struct source_frame *caller, struct source_unit *unit, Dwarf_Die *call)
{
	Dwarf_Attribute attribute;
	Dwarf_Word file, line;
	Dwarf_Files *files;

	if (dwarf_formudata(dwarf_attr(call, DW_AT_call_file, &attribute), &file) == 0 &&
	    dwarf_getsrcfiles(&unit->die, &files, NULL) == 0)
		caller->file = dwarf_filesrc(files, file, NULL, NULL);
	if (dwarf_formudata(dwarf_attr(call, DW_AT_call_line, &attribute), &line) == 0)
		caller->line = (int)line;
}

static const char *owner_of(struct source_unit *unit, Dwarf_Die *function)
{
	Dwarf_Attribute attribute;
	Dwarf_Files *files;
	Dwarf_Die declaring = unit->die;
	Dwarf_Word file;

	if (!scope_names_is_in_c(function) || dwarf_hasattr_integrate(function, DW_AT_external) ||
	    dwarf_formudata(dwarf_attr_integrate(function, DW_AT_decl_file, &attribute), &file) !=
		    0)
		return NULL;
	/* After link-time optimisation that is another unit. */
	if (!unit->is_skeleton)
		dwarf_cu_die(attribute.cu, &declaring, NULL, NULL, NULL, NULL, NULL, NULL);
	return dwarf_getsrcfiles(&declaring, &files, NULL) == 0
		       ? dwarf_filesrc(files, file, NULL, NULL)
		       : NULL;
}

/* The function, and then the calls that are inlined at the address. */
static size_t find_scopes(struct source_map *map, struct source_unit *unit, Dwarf_Addr address,
			  Dwarf_Die scopes[SOURCE_MAP_MAX_FRAMES])
{
	if (!unit->has_functions) {
		Dwarf_Die split;
		bool is_split = unit->is_skeleton &&
				package_find_split_unit(map->package, &unit->die, &split);

		map->lacks_split_units |= unit->is_skeleton && !is_split;
		add_functions(map, unit, is_split ? &split : &unit->die, 0);
		sort_ranges(&unit->functions);
		unit->has_functions = true;
	}

	const struct source_range *function = range_holding(&unit->functions, address);
	size_t count = 1;

	if (!function)
		return 0;
	scopes[0] = function->die;
	while (count < SOURCE_MAP_MAX_FRAMES &&
	       find_call(&scopes[count - 1], address, &scopes[count], 0))
		count++;
	return count;
}

size_t source_map_find(struct source_map *map, Dwarf_Addr address,
		       struct source_frame frames[SOURCE_MAP_MAX_FRAMES])
{
	const struct source_range *range = range_holding(&map->ranges, address);
	struct source_unit *unit = range ? &map->units[range->unit] : NULL;
	Dwarf_Line *line = unit ? dwarf_getsrc_die(&unit->die, address) : NULL;
	Dwarf_Die scopes[SOURCE_MAP_MAX_FRAMES];

	if (!line)
		return 0;

	size_t count = find_scopes(map, unit, address, scopes);
	const char *folder = scope_names_text(&unit->die, DW_AT_comp_dir);

	frames[0] =
		(struct source_frame){ .file = dwarf_linesrc(line, NULL, NULL), .folder = folder };
	dwarf_lineno(line, &frames[0].line);
	for (size_t i = 0; i < count; i++) {
		Dwarf_Die *scope = &scopes[count - 1 - i];

		frames[i].symbol = scope_names_of(&map->names, scope);
		frames[i].owner = owner_of(unit, scope);
		if (i + 1 < count) {
			frames[i + 1] = (struct source_frame){ .folder = folder };
			place_at_call(&frames[i + 1], unit, scope);
		}
	}
	return count ?: 1;
}

void source_map_clear(struct source_map *map)
{
	for (size_t i = 0; i < map->unit_count; i++)
		free(map->units[i].functions.all);
	scope_names_clear(&map->names);
	free(map->package);
	free(map->units);
	free(map->ranges.all);
}
