/* Compares every row that our decoder finds in some libraries with libunwind's, and with what
 * the scanner would make of the instructions if the row were missing.
 *
 *   compare_rules LIBRARY... */
#include "walker/native/cfi.h"
#include "walker/native/libunwind.h"
#include "walker/native/scan.h"

#include <dlfcn.h>
#include <link.h>
#include <stdio.h>

struct tally {
	unsigned long rows, unreadable, unpacked, unequal, scanned, misscanned;
};

enum {
	STACK_WORDS = 1 << 14
};

/* Full of return addresses: the worst case for the scanner. */
_Alignas(16) static void *stack[STACK_WORDS];

static void compare_scan(uintptr_t pc, struct rule rule, struct tally *tally)
{
	static struct guard probing;
	struct native_cursor cursor = { .guard = &probing };
	saved_register registers[SAVED_REGISTERS] = { 0 };
	struct frame frame = { .pc = pc,
			       .sp = (uintptr_t)(stack + STACK_WORDS / 2) -
				     (uintptr_t)rule.cfa_offset,
			       .registers = registers };

	registers[SAVED_SP] = (saved_register)frame.sp;
	if (rule.cfa_register != DWARF_SP || !scan_step(&cursor, &frame, SCAN_FAR))
		return;
	tally->scanned++;
	if (frame.sp != (uintptr_t)(stack + STACK_WORDS / 2)) {
		Dl_info place;

		dladdr((void *)pc, &place);
		fprintf(stderr, "scan differs at %#lx\n", pc - (uintptr_t)place.dli_fbase);
		tally->misscanned++;
	}
}

static void compare_function(struct guard *guard, uintptr_t header, uintptr_t pc,
			     struct tally *tally)
{
	struct row ours;
	struct libunwind_row theirs;
	struct rule rule;
	enum cfi_result result;

	for (uintptr_t entry = 0; (result = cfi_find_row(guard, header, pc, &ours)) == CFI_FOUND &&
				  (!entry || ours.index_entry == entry);
	     pc = ours.end) {
		entry = ours.index_entry;
		tally->rows++;
		if (!row_pack(&ours, &rule)) {
			tally->unpacked++;
			continue;
		}
		compare_scan(pc, rule, tally);
		if (!libunwind_find_row(header, entry, pc, false, &theirs) ||
		    theirs.start != ours.start || theirs.end != ours.end ||
		    !rule_equals(theirs.rule, rule)) {
			tally->unequal++;
			fprintf(stderr, "differs %+ld from .eh_frame_hdr\n", (long)(pc - header));
		}
	}
	tally->unreadable += result == CFI_UNREADABLE;
}

int main(int argc, char **argv)
{
	for (size_t i = 0; i < STACK_WORDS; i++)
		stack[i] = __builtin_return_address(0);
	if (!libunwind_load())
		return 1;
	for (int i = 1; i < argc; i++) {
		void *library = dlopen(argv[i], RTLD_LAZY);
		struct link_map *map;
		struct dl_find_object found;
		struct tally tally = { 0 };

		if (!library || dlinfo(library, RTLD_DI_LINKMAP, &map) != 0 ||
		    _dl_find_object(map->l_ld, &found) != 0) {
			fprintf(stderr, "%s\n", dlerror());
			return 1;
		}

		const struct cfi_index *index = found.dlfo_eh_frame;
		const struct cfi_index_entry *entries = (const void *)(index + 1);
		struct guard guard = { .stack_low = (uintptr_t)found.dlfo_map_start,
				       .stack_high = (uintptr_t)found.dlfo_map_end,
				       .trapped = GUARD_ANYWHERE };

		for (size_t j = 0; j < index->count; j++)
			compare_function(&guard, (uintptr_t)index,
					 (uintptr_t)index + (uintptr_t)entries[j].function, &tally);
		printf("%s rows=%lu unreadable=%lu unpacked=%lu unequal=%lu scanned=%lu "
		       "misscanned=%lu\n",
		       argv[i], tally.rows, tally.unreadable, tally.unpacked, tally.unequal,
		       tally.scanned, tally.misscanned);
	}
	return 0;
}
