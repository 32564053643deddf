#include "walker/native/kallsyms.h"

#include "platform/base/array.h"
#include "platform/os/proc.h"
#include "walker/native.h"
#include "walker/native/demangle.h"
#include "walker/tables.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
	NOT_CODE = 0,
	/* There are no sizes. Further than this from a symbol lies code that was loaded later. */
	MAX_FUNCTION_BYTES = 1 << 17,
	/* Enough for most kernels. Untouched pages cost nothing, and growing touches each twice. */
	RESERVED_SYMBOLS = 1 << 17,
	RESERVED_NAME_BYTES = 2 << 20,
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

struct reading {
	struct kallsyms *table;
	bool in_code, is_sorted;
	uint64_t last;
	char last_name[KALLSYMS_NAME_SIZE];
};

/* Neighbours' names mostly start alike. So a name is kept as a byte, one more than the number of
 * characters that it shares with the name before it, and then the rest as a string. */
static bool add(struct reading *reading, uint64_t address, const char *name, size_t length)
{
	struct kallsyms *table = reading->table;
	size_t at = table->names_size + 1, shared = 0;

	if (!array_reserve(table->items, table->capacity,
			   MAX(table->count + 1, RESERVED_SYMBOLS)) ||
	    !array_reserve(table->names, table->names_capacity,
			   MAX(at + length + 2, RESERVED_NAME_BYTES)))
		return false;
	table->items[table->count++] =
		(struct kernel_symbol){ (uint32_t)address, length ? (uint32_t)at : NOT_CODE };
	if (!length)
		return true;
	while (shared < MIN(length, UINT8_MAX - 1) && name[shared] == reading->last_name[shared])
		shared++;
	*(char *)mempcpy(reading->last_name, name, length) = '\0';
	table->names[at - 1] = '\0';
	table->names[at] = (char)(shared + 1);
	memcpy(table->names + at + 1, reading->last_name + shared, length - shared + 1);
	table->names_size = at + 1 + length - shared;
	return true;
}

static void expand(const char *kept, char name[KALLSYMS_NAME_SIZE])
{
	size_t lacking = (uint8_t)*kept - 1;

	stpcpy(name + lacking, kept + 1);
	while (lacking > 0) {
		for (kept--; kept[-1]; kept--)
			;

		size_t shared = MIN((size_t)(uint8_t)*kept - 1, lacking);

		memcpy(name + shared, kept + 1, lacking - shared);
		lacking = shared;
	}
}

static bool read_line(char *line, void *context)
{
	struct reading *reading = context;
	const char *rest = line;
	uint64_t address = 0;

	/* Not strtoull, which is slow for a hundred thousand lines. */
	for (; *rest > ' '; rest++)
		address = address << 4 | ((*rest & 15) + 9 * (*rest >> 6));
	if (!rest[0] || !rest[1] || !rest[2] || !rest[3])
		return true;

	bool is_code = (rest[1] | 0x20) == 't' || (rest[1] | 0x20) == 'w';
	const char *name = rest + 3;

	/* A kernel that hides its addresses shows zeros. */
	if (is_code && address == 0)
		return false;
	/* The padding before each function has a name too. Of data, only the first matters: it ends
	 * a function. */
	if (address < KERNEL_BASE || strncmp(name, "__pfx_", 6) == 0 ||
	    strncmp(name, "__cfi_", 6) == 0 || !(is_code || reading->in_code))
		return true;
	reading->in_code = is_code;
	reading->is_sorted &= address >= reading->last;
	reading->last = address;

	size_t length = is_code ? (size_t)(strchrnul(name, '\t') - name) : 0;

	return add(reading, address, name, MIN(length, KALLSYMS_NAME_SIZE - 1));
}

void kallsyms_read(struct kallsyms *table, const char *path)
{
	struct reading reading = { .table = table, .is_sorted = true };

	proc_read_lines(path, read_line, &reading);
	if (!reading.is_sorted)
		qsort(table->items, table->count, sizeof(*table->items), compare_offsets);
}

bool kallsyms_find(const struct kallsyms *table, uint64_t address, char name[KALLSYMS_NAME_SIZE])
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
		return false;

	struct kernel_symbol found = table->items[low - 1];

	if (found.name == NOT_CODE || (uint32_t)address - found.offset > MAX_FUNCTION_BYTES)
		return false;
	expand(table->names + found.name, name);
	return true;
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
	if (!kallsyms_find(&walker_tables->kernel, address, symbol->system_name))
		return false;
	demangle(symbol->system_name, symbol->name, sizeof(symbol->name));
	return true;
}
