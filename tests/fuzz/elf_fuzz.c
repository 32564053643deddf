/* Takes its input as a loaded ELF image and as that image's file: walks in it, and names it. */
#include "walker/native/cfi.h"
#include "walker/native/debug_frame.h"
#include "walker/native/missing.h"
#include "walker/native/plt.h"
#include "walker/native/scan.h"
#include "walker/native/symbolize.h"
#include "walker/tables.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
	PLACES = 16,
	STACK_WORDS = 64,
};

static bool find_row(struct guard *guard, const struct module *module, uintptr_t pc,
		     struct row *row)
{
	const struct own_indexes *own = &module->indexes;
	uintptr_t base = module->image.base;

	return cfi_find_row(guard, base + module->image.eh_frame_hdr, pc, row) == CFI_FOUND ||
	       cfi_find_row_by(guard, (uintptr_t)own->eh_frame, base, pc, row) == CFI_FOUND ||
	       (own->debug_frame &&
		cfi_find_debug_row(guard, own->debug_frame, base, pc, row) == CFI_FOUND);
}

static void walk_at(const struct module *module, uintptr_t pc, const uint8_t *data, size_t size)
{
	uintptr_t stack[STACK_WORDS] = { 0 };
	saved_register registers[SAVED_REGISTERS] = { 0 };
	struct guard guard = { 0 };
	struct native_cursor cursor = { .guard = &guard };
	struct frame frame = { pc, (uintptr_t)(stack + 1), (uintptr_t)(stack + 8), registers };
	struct row row;
	struct rule rule;

	memcpy(stack, data, size < sizeof(stack) ? size : sizeof(stack));
	if (!find_row(&guard, module, pc, &row)) {
		if (!scan_is_root(&guard, &frame))
			scan_step(&cursor, &frame, SCAN_FAR);
		return;
	}

	/* A rule must do what its row does. */
	struct frame by_rule = frame;
	enum native_step result = row_apply(&row, &cursor, &frame);

	if (row_pack(&row, &rule) &&
	    (rule_apply(rule, &cursor, &by_rule) != result || by_rule.pc != frame.pc ||
	     by_rule.sp != frame.sp || by_rule.fp != frame.fp))
		abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	enum {
		PATH_BYTES = 32
	};
	static struct walker_tables tables;
	struct module *module = calloc(1, sizeof(*module) + PATH_BYTES);
	struct guard guard = { 0 };
	int file = memfd_create("elf", 0);

	walker_tables_use(&tables, NULL);
	if (!module || write(file, data, size) != (ssize_t)size)
		abort();
	snprintf(module->path, PATH_BYTES, "/proc/self/fd/%d", file);
	if (image_describe(&guard, (uintptr_t)data, (uintptr_t)module->path, &module->image)) {
		const struct image *image = &module->image;

		module->image.has_build_id = true;
		module->indexes.eh_frame = missing_index(module);
		debug_frame_load(module);
		for (uint64_t i = 0; i < PLACES; i++) {
			uint32_t offset = (uint32_t)(image->text + i * size / PLACES + size % 16);
			struct native_symbol symbol;

			/* Half of the names come from the image alone, as if the file were gone. */
			if (i == PLACES / 2) {
				symbolize_forget(module);
				module->path[0] = '[';
			}
			walk_at(module, image->base + offset, data, size);
			native_symbolize(&(struct native_frame){ &module->public, offset },
					 &symbol);
		}
	}
	symbolize_forget(module);
	free(module->indexes.eh_frame);
	free(module->indexes.debug_frame);
	free(module);
	close(file);
	return 0;
}
