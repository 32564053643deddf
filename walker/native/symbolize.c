#include "walker/native/symbolize.h"

#include "platform/base/array.h"
#include "platform/os/libc.h"
#include "walker/native/debug_frame.h"
#include "walker/native/demangle.h"
#include "walker/native/inferred.h"
#include "walker/native/plt.h"
#include "walker/native/symbols.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
	MAX_NAMES_PER_MODULE = 16384
};

/* With a function's start, the key of a name that holds for all of a function with no symbol. */
#define WHOLE_FUNCTION (UINT64_C(1) << 32)

static void forget_names(struct module *module)
{
	map_for_each(entry, &module->names)
		free(entry->value);
	map_clear(&module->names);
	free(module->stripped);
	module->stripped = NULL;
	module->stripped_count = module->stripped_capacity = 0;
}

void symbolize_forget(struct module *module)
{
	forget_names(module);
	symbols_free(module->symbols);
	module->symbols = NULL;
}

/* Both names are kept in one allocation, one after the other. */
static void remember(struct module *module, uint64_t key, const struct native_symbol *symbol)
{
	char *names = malloc(strlen(symbol->name) + strlen(symbol->system_name) + 2);

	if (module->names.count >= MAX_NAMES_PER_MODULE)
		forget_names(module);
	if (names && map_put(&module->names, key + 1, names))
		stpcpy(stpcpy(names, symbol->name) + 1, symbol->system_name);
	else
		free(names);
}

static bool recall(const struct module *module, uint64_t key, struct native_symbol *symbol)
{
	const char *names = map_get(&module->names, key + 1);

	if (names)
		stpcpy(symbol->system_name,
		       names + (stpcpy(symbol->name, names) - symbol->name) + 1);
	return names != NULL;
}

static bool name_symbol(struct module *module, const struct symbol *found,
			struct native_symbol *symbol)
{
	char mangled[DEMANGLE_MAX_SYMBOL], source[NAME_MAX];

	if (recall(module, found->start, symbol))
		return true;
	if (!symbols_name(module->symbols, found, mangled, sizeof(mangled)))
		return false;
	demangle(mangled, symbol->name, sizeof(symbol->name));
	/* C++ has overloads, which go by one name anyway. */
	if (strncmp(mangled, "_Z", 2) != 0 && strncmp(mangled, "_R", 2) != 0 &&
	    symbols_source_if_ambiguous(module->symbols, found, source, sizeof(source)))
		demangle_add_source(symbol->name, sizeof(symbol->name), source);
	mangled[sizeof(symbol->system_name) - 1] = '\0';
	stpcpy(symbol->system_name, mangled);
	remember(module, found->start, symbol);
	return true;
}

static bool name_plt_stub(const struct elf_file *file, uint32_t offset,
			  struct native_symbol *symbol)
{
	static const char suffix[] = "@plt";
	const size_t room = sizeof(symbol->name) - strlen(suffix);

	if (!plt_target(file, offset, symbol->system_name, room))
		return false;
	demangle(symbol->system_name, symbol->name, room);
	memcpy(strchr(symbol->name, '\0'), suffix, sizeof(suffix));
	memcpy(strchr(symbol->system_name, '\0'), suffix, sizeof(suffix));
	return true;
}

/* The number is the one that objdump and addr2line use for the file. */
static void name_by_address(const struct module *module, uint32_t offset,
			    struct native_symbol *symbol)
{
	snprintf(symbol->name, sizeof(symbol->name), "%.900s+0x%" PRIx64, basename(module->path),
		 module->image.link_base + offset);
	stpcpy(symbol->system_name, symbol->name);
}

static bool find_function(const struct elf_file *file, uint32_t offset,
			  struct stripped_function *function)
{
	const struct inferred_table *table = inferred_table;
	uintptr_t base = file->module->image.base;
	const struct inferred_row *row =
		file->module->is_resident ? inferred_find(table, base + offset) : NULL;

	if (row)
		*function = (struct stripped_function){ .start = (uint32_t)(table->start +
									    row->function - base) };
	return row || elf_file_function(file, offset, function);
}

/* Most distributions strip the C library, and this is at the root of every thread. */
static bool name_thread_start(const struct module *module, const struct elf_file *file,
			      uint32_t start, struct native_symbol *symbol)
{
	uintptr_t offset = libc_thread_start_address() - module->first_base;
	struct stripped_function function;

	if (offset > UINT32_MAX || !find_function(file, (uint32_t)offset, &function) ||
	    function.start != start)
		return false;
	stpcpy(symbol->name, LIBC_THREAD_START);
	stpcpy(symbol->system_name, symbol->name);
	return true;
}

/* The place of the first stripped function that starts after the offset. */
static size_t stripped_after(const struct module *module, uint32_t offset)
{
	size_t low = 0;

	for (size_t high = module->stripped_count; low < high;) {
		size_t middle = (low + high) / 2;

		if (module->stripped[middle].start <= offset)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static void add_stripped(struct module *module, struct stripped_function function)
{
	size_t at = stripped_after(module, function.start);

	if (!array_reserve(module->stripped, module->stripped_capacity,
			   module->stripped_count + 1) ||
	    !module->stripped || (at && module->stripped[at - 1].start == function.start))
		return;
	memmove(module->stripped + at + 1, module->stripped + at,
		(module->stripped_count++ - at) * sizeof(function));
	module->stripped[at] = function;
}

/* `label` is a symbol of unknown size before the offset, or NULL. Code without a name goes by the
 * start of its function, so that a function is one frame wherever it was interrupted. */
static void name_without_symbol(struct module *module, uint32_t offset, const struct symbol *label,
				struct native_symbol *symbol)
{
	struct elf_file file;
	bool exists = elf_file_open(module, &file);
	struct stripped_function function = { 0 };
	bool in_function = exists && find_function(&file, offset, &function);
	uint32_t start = function.start;

	if (label && in_function && label->start < start)
		label = NULL;

	uint64_t key = offset;

	if (!name_plt_stub(&file, offset, symbol) &&
	    !(label && name_symbol(module, label, symbol))) {
		if (!in_function || !(recall(module, start, symbol) ||
				      name_thread_start(module, &file, start, symbol)))
			name_by_address(module, in_function ? start : offset, symbol);
		if (function.size && in_function && file.fd >= 0 && !plt_holds(&file, offset))
			key = WHOLE_FUNCTION | start;
	}
	elf_file_close(&file);
	if (exists && !map_get(&module->names, key + 1))
		remember(module, key, symbol);
	if (key != offset)
		add_stripped(module, function);
}

/* Finds the start of a function that name_without_symbol has named, without opening the file. */
static bool find_named_function(const struct module *module, uint32_t offset,
				const struct symbol *label, uint32_t *start)
{
	size_t after = stripped_after(module, offset);
	const struct stripped_function *function = after ? &module->stripped[after - 1] : NULL;

	if (!function || offset - function->start >= function->size)
		return false;
	*start = function->start;
	return (!label || label->start < *start) &&
	       map_get(&module->names, (WHOLE_FUNCTION | *start) + 1);
}

/* An old table is kept for want of a new one: it still leads to the names already read. */
static bool load_symbols(struct module *module)
{
	struct symbols *symbols = symbols_load(module);

	debug_frame_load(module);
	if (symbols) {
		symbols_free(module->symbols);
		module->symbols = symbols;
	}
	return symbols != NULL;
}

bool symbolize_load(struct module *module)
{
	return !module->symbols && load_symbols(module);
}

static void look_up(struct module *module, uint32_t offset, struct native_symbol *symbol)
{
	bool is_fresh = symbolize_load(module);
	const struct symbol *found = module->symbols ? symbols_find(module->symbols, offset) : NULL;
	uint32_t start;

	if (!found || found->is_unsized) {
		if (find_named_function(module, offset, found, &start))
			recall(module, WHOLE_FUNCTION | start, symbol);
		else
			name_without_symbol(module, offset, found, symbol);
	} else if (!name_symbol(module, found, symbol)) {
		/* The file has been replaced since its symbols were read. */
		found = !is_fresh && load_symbols(module) ? symbols_find(module->symbols, offset)
							  : NULL;
		if (!found || found->is_unsized || !name_symbol(module, found, symbol))
			name_without_symbol(module, offset, NULL, symbol);
	}
}

uint64_t native_function_start(const struct native_frame *frame)
{
	struct module *module = (struct module *)frame->module;

	if (module)
		symbolize_load(module);
	if (!module || !module->symbols)
		return frame->address;

	uint32_t offset = (uint32_t)(frame->address - module->first_base), start;
	const struct symbol *found = symbols_find(module->symbols, offset);

	if (found && !found->is_unsized)
		return module->first_base + found->start;
	return module->first_base +
	       (find_named_function(module, offset, found, &start) ? start : offset);
}

void native_symbolize(const struct native_frame *frame, struct native_symbol *symbol)
{
	struct module *module = (struct module *)frame->module;

	if (!module) {
		stpcpy(symbol->name, "[unknown]");
		stpcpy(symbol->system_name, symbol->name);
		return;
	}

	uint32_t offset = (uint32_t)(frame->address - module->first_base);

	if (!recall(module, offset, symbol))
		look_up(module, offset, symbol);
}
