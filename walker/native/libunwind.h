/* libunwind.h - asks libunwind for the rule at an instruction. Context: the consumer. */
#pragma once

#include "walker/native/row.h"

/* Each needs those before it. Opened one by one, all are found beside our own library. */
#define LIBUNWIND_FILES "liblzma.so.5", "libunwind.so.8", ("libunwind-" ARCH_NAME ".so.8")

/* Context: a thread of its own, since the host may be holding the loader's lock. Loads the library,
 * privately. False if there is none. */
bool libunwind_load(void);
/* The same in two steps. The first takes the loader, and the second any thread of our own table. */
bool libunwind_open(void);
void libunwind_prepare(void);

struct libunwind_row {
	uintptr_t start, end;
	struct rule rule;
};

/* `index_entry` is the function's entry in `eh_frame_hdr`. False if there is no library, the
 * memory is gone, or the row says more than a rule can. */
bool libunwind_find_row(uintptr_t eh_frame_hdr, uintptr_t index_entry, uintptr_t pc,
			bool is_resident, struct libunwind_row *row);
