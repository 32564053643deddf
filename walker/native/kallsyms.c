#include "walker/native/kallsyms.h"

#include "platform/base/array.h"
#include "platform/os/proc.h"
#include "walker/native.h"
#include "walker/native/demangle.h"
#include "walker/tables.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
	NOT_CODE = 0,
	/* There are no sizes. Further than this from a symbol lies code that was loaded later. */
	MAX_FUNCTION_BYTES = 1 << 17,
};

/* All of the kernel's code is in the last 4 GiB. */
#define KERNEL_BASE UINT64_C(0xffffffff00000000)

struct kernel_symbol {
	uint32_t offset, name;
};

static int compare_offsets(const void *left, const void *right)
{
	const struct kernel_symbol *a = left, *b = right;

	return (a->offset > b->offset) - (a->offset < b->offset);
}

static bool add(struct kallsyms *table, uint64_t address, const char *name, size_t length)
{
	size_t at = table->names_size + 1;

	if (!array_reserve(table->items, table->capacity, table->count + 1) ||
	    !array_reserve(table->names, table->names_capacity, at + length + 1))
		return false;
	table->items[table->count++] =
		(struct kernel_symbol){ (uint32_t)address, length ? (uint32_t)at : NOT_CODE };
	if (length) {
		*(char *)mempcpy(table->names + at, name, length) = '\0';
		table->names_size = at + length;
	}
	return true;
}

struct reading {
	struct kallsyms *table;
	bool in_code, is_sorted;
	uint64_t last;
};

static bool read_line(char *line, void *context)
{
	struct reading *reading = context;
	char *rest;
	uint64_t address = strtoull(line, &rest, 16);

	if (strlen(rest) < sizeof(" T x") - 1)
		return true;

	bool is_code = strchr("tTwW", rest[1]) != NULL;
	const char *name = rest + 3;

	/* A kernel that hides its addresses shows zeros. */
	if (is_code && address == 0)
		return false;
	/* Padding has names too. Of data, only the first matters: it ends a function. */
	if (address < KERNEL_BASE || strncmp(name, "__pfx_", 6) == 0 ||
	    !(is_code || reading->in_code))
		return true;
	reading->in_code = is_code;
	reading->is_sorted &= address >= reading->last;
	reading->last = address;
	return add(reading->table, address, name, is_code ? strcspn(name, " \t") : 0);
}

void kallsyms_read(struct kallsyms *table, const char *path)
{
	struct reading reading = { .table = table, .is_sorted = true };

	proc_read_lines(path, read_line, &reading);
	if (!reading.is_sorted)
		qsort(table->items, table->count, sizeof(*table->items), compare_offsets);
}

const char *kallsyms_find(const struct kallsyms *table, uint64_t address)
{
	size_t low = 0;

	for (size_t high = table->count; low < high;) {
		size_t middle = low + (high - low) / 2;

		if (KERNEL_BASE + table->items[middle].offset <= address)
			low = middle + 1;
		else
			high = middle;
	}
	if (low == 0)
		return NULL;

	struct kernel_symbol found = table->items[low - 1];

	if (found.name == NOT_CODE || (uint32_t)address - found.offset > MAX_FUNCTION_BYTES)
		return NULL;
	return table->names + found.name;
}

void kallsyms_clear(struct kallsyms *table)
{
	free(table->items);
	free(table->names);
	*table = (struct kallsyms){ 0 };
}

bool native_symbolize_kernel(uint64_t address, struct native_symbol *symbol)
{
	if (!walker_tables->has_read_kernel)
		kallsyms_read(&walker_tables->kernel, PROC_KERNEL_SYMBOLS);
	walker_tables->has_read_kernel = true;

	const char *name = kallsyms_find(&walker_tables->kernel, address);

	if (!name)
		return false;
	snprintf(symbol->system_name, sizeof(symbol->system_name), "%s", name);
	demangle(name, symbol->name, sizeof(symbol->name));
	return true;
}
