/* cfi.h - decodes one row of a loaded module's .eh_frame, when the exception table lacks it. */
#pragma once

#include "walker/native/row.h"

/* The header that linkers give .eh_frame_hdr. Sorted entries follow it. */
struct cfi_index {
	uint32_t format;
	int32_t eh_frame;
	uint32_t count;
};

/* Both are distances from the header. */
struct cfi_index_entry {
	int32_t function, fde;
};

enum {
	/* Version 1; a pc-relative address, a count and header-relative entries, of 4 bytes. */
	CFI_INDEX_FORMAT = 0x3b031b01
};

enum cfi_result {
	CFI_FOUND,
	CFI_NOT_COVERED,
	CFI_UNREADABLE,
};

/* Context: signal. Bounded, whatever the memory holds. */
enum cfi_result cfi_find_row_by(struct guard *guard, uintptr_t index, uintptr_t origin,
				uintptr_t pc, struct row *row);

/* The same, by the linker's index, whose entries count from itself and not from another origin. */
static inline enum cfi_result cfi_find_row(struct guard *guard, uintptr_t eh_frame_hdr,
					   uintptr_t pc, struct row *row)
{
	return cfi_find_row_by(guard, eh_frame_hdr, eh_frame_hdr, pc, row);
}

/* Context: signal. In what debug_frame_load has made, for a module that is loaded at `base`. */
enum cfi_result cfi_find_debug_row(struct guard *guard, const struct cfi_index *index,
				   uintptr_t base, uintptr_t pc, struct row *row);

/* Context: thread. */
void cfi_sort_entries(struct cfi_index_entry *entries, size_t count);
