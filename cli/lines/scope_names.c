#include "cli/lines/scope_names.h"

#include "platform/base/array.h"
#include "platform/base/writer.h"
#include "walker/native/demangle.h"

#include <dwarf.h>
#include <stdlib.h>
#include <string.h>

enum {
	MOST_NESTING = 32,
	LONGEST_NAME = 1024,
};

const char *scope_names_text(Dwarf_Die *die, unsigned attribute)
{
	Dwarf_Attribute found;

	return dwarf_formstring(dwarf_attr_integrate(die, attribute, &found));
}

static const char *linkage_name(Dwarf_Die *die)
{
	return scope_names_text(die, DW_AT_linkage_name)
		       ?: scope_names_text(die, DW_AT_MIPS_linkage_name);
}

/* Only a declaration lies inside the scopes that name it. */
static Dwarf_Die declaration_of(Dwarf_Die die)
{
	Dwarf_Attribute attribute;
	Dwarf_Die earlier;

	for (int i = 0;
	     i < MOST_NESTING &&
	     dwarf_formref_die(dwarf_attr(&die, DW_AT_abstract_origin, &attribute)
				       ?: dwarf_attr(&die, DW_AT_specification, &attribute),
			       &earlier);
	     i++)
		die = earlier;
	return die;
}

static bool is_class(Dwarf_Die *die)
{
	int tag = dwarf_tag(die);

	return tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type;
}

/* From the unit down to the entry itself; returns how many. An entry does not name its parent, but
 * lies between that and the parent's next sibling. */
static size_t find_path(Dwarf_Die *entry, Dwarf_Die path[MOST_NESTING])
{
	Dwarf_Die next;
	size_t depth = dwarf_diecu(entry, path, NULL, NULL) != NULL;

	for (; depth && depth < MOST_NESTING && path[depth - 1].addr != entry->addr; depth++) {
		if (dwarf_child(&path[depth - 1], &path[depth]) != 0)
			return 0;
		while (dwarf_siblingof(&path[depth], &next) == 0 && next.addr <= entry->addr)
			path[depth] = next;
	}
	return depth && path[depth - 1].addr == entry->addr ? depth : 0;
}

/* The unnamed classes of a scope and its blocks, up to `last`. */
/* NOLINTNEXTLINE(misc-no-recursion): as deep as blocks nest, up to MOST_NESTING. */
static unsigned count_unnamed(Dwarf_Die *scope, const Dwarf_Die *last, unsigned nesting)
{
	unsigned count = 0;
	Dwarf_Die die;

	if (nesting == MOST_NESTING || dwarf_child(scope, &die) != 0)
		return 0;
	do {
		if (dwarf_tag(&die) == DW_TAG_lexical_block)
			count += count_unnamed(&die, last, nesting + 1);
		else
			count += is_class(&die) && !dwarf_diename(&die);
	} while (dwarf_siblingof(&die, &die) == 0 && die.addr <= last->addr);
	return count;
}

/* NOLINTNEXTLINE(misc-no-recursion): as deep as functions nest, up to MOST_NESTING. */
static void print_name(Dwarf_Die *function, struct writer *out, unsigned nesting)
{
	Dwarf_Die declaration = declaration_of(*function), path[MOST_NESTING];
	size_t depth = nesting < MOST_NESTING ? find_path(&declaration, path) : 0, outer = 0;
	const char *own = scope_names_text(function, DW_AT_name) ?: "";
	char text[LONGEST_NAME];

	for (size_t i = 1; i + 1 < depth; i++) {
		Dwarf_Die *scope = &path[i];
		const char *name = dwarf_diename(scope);

		if (dwarf_tag(scope) == DW_TAG_lexical_block)
			continue;
		if (dwarf_tag(scope) == DW_TAG_subprogram) {
			writer_rewind(out);
			if (linkage_name(scope)) {
				demangle(linkage_name(scope), text, sizeof(text));
				writer_text(out, text);
			} else {
				print_name(scope, out, nesting + 1);
			}
			writer_text(out, "()");
		} else if (name || !is_class(scope)) {
			writer_text(out, name ?: "(anonymous namespace)");
		} else {
			writer_printf(out, "{%s#%u}",
				      strstr(own, "operator()") ? "lambda" : "unnamed type",
				      count_unnamed(&path[outer], scope, 0));
		}
		writer_text(out, "::");
		outer = i;
	}
	writer_text(out, own);
}

bool scope_names_is_in_c(Dwarf_Die *die)
{
	Dwarf_Die unit;
	int language = dwarf_diecu(die, &unit, NULL, NULL) ? dwarf_srclang(&unit) : -1;

	return language == DW_LANG_C89 || language == DW_LANG_C || language == DW_LANG_C99 ||
	       language == DW_LANG_C11;
}

const char *scope_names_of(struct scope_names *names, Dwarf_Die *function)
{
	const char *own = scope_names_text(function, DW_AT_name), *mangled = linkage_name(function);

	if (mangled || !own || scope_names_is_in_c(function))
		return mangled ?: own;

	uint64_t key = (uintptr_t)declaration_of(*function).addr;
	char *name = map_get(&names->by_entry, key);
	struct writer out = { 0 };

	if (name || !array_reserve(names->made, names->capacity, names->count + 1))
		return name ?: own;
	print_name(function, &out, 0);
	name = strndup(writer_string(&out), LONGEST_NAME);
	writer_close(&out);
	names->made[names->count++] = name;
	return name && *name && map_put(&names->by_entry, key, name) ? name : own;
}

void scope_names_clear(struct scope_names *names)
{
	while (names->count)
		free(names->made[--names->count]);
	free(names->made);
	map_clear(&names->by_entry);
}
