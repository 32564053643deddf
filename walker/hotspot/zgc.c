#include "walker/hotspot/zgc.h"

#include "walker/hotspot/layout.h"
#include "walker/hotspot/vmstructs.h"

#include <stdio.h>

/* JDK 21 to 23 have both collectors, and call the older one X. Each ? in a name is that letter. */
static const char *spelled(const char *name)
{
	static char text[96];
	bool is_x = vmstructs_flag("ZGenerational", NULL) && !vmstructs_flag_is_on("ZGenerational");

	snprintf(text, sizeof(text), "%s", name);
	for (char *at = text; *at; at++)
		if (*at == '?')
			*at = is_x ? 'X' : 'Z';
	return text;
}

static int offset_of(const char *name)
{
	return vmstructs_offset(spelled(name));
}

static uintptr_t word_at(uintptr_t address, int offset)
{
	return address && offset >= 0 ? *(const uintptr_t *)(address + offset) : 0;
}

/* ZGC lists the addresses of its variables in a structure. */
static uintptr_t address_of(const char *variable)
{
	uintptr_t list =
		word_at(vmstructs_address(spelled("?GlobalsForVMStructs::_instance_p")), 0);

	return word_at(list, offset_of(variable));
}

/* The generations are not listed. Each lies in the heap's object, and starts with its number, the
 * heap's allocator and page table, and its forwarding table: a count and an array. */
static void find_generations(uintptr_t heap, int map)
{
	int allocator = offset_of("?Heap::_page_allocator"),
	    pages = offset_of("?Heap::_page_table");
	const uintptr_t *end = (const uintptr_t *)(heap + vmstructs_size("ZHeap"));

	for (const uintptr_t *at = (const uintptr_t *)heap; at + 5 <= end; at++)
		if (at[1] == heap + allocator && at[2] == heap + pages &&
		    (uint8_t)at[0] <= ZGC_OLD && at[3] - 1 < word_at(heap, pages))
			hotspot.zgc.forwardings[(uint8_t)at[0]] = word_at((uintptr_t)&at[3], map);
}

static void find_forwardings(void)
{
	int in_collector = offset_of("?CollectedHeap::_heap");
	uintptr_t heap = word_at(vmstructs_address("Universe::_collectedHeap"), 0) + in_collector;
	int map = offset_of("?GranuleMapForForwarding::_map");
	int only_table = offset_of("?Heap::_forwarding_table");

	hotspot.zgc.page_start = offset_of("?Forwarding::_virtual");
	hotspot.zgc.alignment_shift = offset_of("?Forwarding::_object_alignment_shift");
	hotspot.zgc.entry_count = offset_of("?Forwarding::_entries");
	hotspot.zgc.entries = vmstructs_size(spelled("?Forwarding"));
	if ((in_collector | map | hotspot.zgc.page_start | hotspot.zgc.alignment_shift |
	     hotspot.zgc.entry_count | hotspot.zgc.entries) < 0)
		return;
	if (only_table >= 0)
		hotspot.zgc.forwardings[ZGC_OLD] = word_at(heap + only_table, map);
	else
		find_generations(heap, map);
}

void zgc_read_layout(void)
{
	uintptr_t good = address_of("?GlobalsForVMStructs::_?PointerLoadGoodMask");

	hotspot.zgc.is_generational = good;
	hotspot.zgc.colors = good ?: address_of("?GlobalsForVMStructs::_?AddressWeakBadMask");
	hotspot.zgc.offset_mask =
		word_at(address_of("?GlobalsForVMStructs::_?AddressOffsetMask"), 0);
	if (hotspot.zgc.offset_mask)
		find_forwardings();
}
