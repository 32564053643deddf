#include "walker/hotspot/heap_used.h"

#include "walker/hotspot/layout.h"
#include "walker/hotspot/peek.h"
#include "walker/hotspot/vmstructs.h"

enum {
	/* Between the values that ZGC keeps for each NUMA node. */
	ZGC_NODE_STRIDE = 4096
};

/* These give zero for an object of zero, or a field that this VM lacks. */
static uintptr_t field(uintptr_t object, const char *names)
{
	int offset = vmstructs_offset(names);

	return object && offset >= 0 ? object + offset : 0;
}

static uintptr_t load(uintptr_t address)
{
	return address ? peek(&(struct guard){ 0 }, address) : 0;
}

static void add(struct heap_used *used, uintptr_t top, uintptr_t bottom)
{
	if (top && used->count < HEAP_USED_TERMS)
		used->terms[used->count++] = (struct heap_used_term){ top, bottom };
}

static void find_parallel(struct heap_used *used)
{
	uintptr_t young = load(vmstructs_address("ParallelScavengeHeap::_young_gen"));
	uintptr_t old = load(vmstructs_address("ParallelScavengeHeap::_old_gen"));
	const uintptr_t spaces[] = { field(young, "PSYoungGen::_eden_space"),
				     field(young, "PSYoungGen::_from_space"),
				     field(young, "PSYoungGen::_to_space"),
				     field(old, "PSOldGen::_object_space") };

	for (size_t i = 0; i < sizeof(spaces) / sizeof(*spaces); i++)
		add(used, field(load(spaces[i]), "MutableSpace::_top"),
		    field(load(spaces[i]), "MutableSpace::_bottom ImmutableSpace::_bottom"));
}

static void find_serial(struct heap_used *used, uintptr_t heap)
{
	uintptr_t both = field(heap, "GenCollectedHeap::_gens");
	uintptr_t young =
		load(both ?: field(heap, "SerialHeap::_young_gen GenCollectedHeap::_young_gen"));
	uintptr_t old = load(both ? both + sizeof(uintptr_t)
				  : field(heap, "SerialHeap::_old_gen GenCollectedHeap::_old_gen"));
	const uintptr_t spaces[] = {
		field(young, "DefNewGeneration::_eden_space"),
		field(young, "DefNewGeneration::_from_space"),
		field(young, "DefNewGeneration::_to_space"),
		field(old,
		      "TenuredGeneration::_the_space OneContigSpaceCardGeneration::_the_space")
	};

	for (size_t i = 0; i < sizeof(spaces) / sizeof(*spaces); i++)
		add(used, field(load(spaces[i]), "ContiguousSpace::_top"),
		    field(load(spaces[i]), "ContiguousSpace::_bottom Space::_bottom"));
}

static void find_zgc(struct heap_used *used, uintptr_t heap)
{
	uintptr_t allocator = field(field(heap, "ZCollectedHeap::_heap"), "ZHeap::_page_allocator");
	uintptr_t partitions = load(field(allocator, "ZPageAllocator::_partitions"));
	uint32_t nodes = peek_u32(&(struct guard){ 0 }, vmstructs_address("ZNUMA::_count"));

	if (!hotspot.zgc.is_generational && vmstructs_size("XHeap") > 0)
		add(used,
		    field(field(field(heap, "XCollectedHeap::_heap"), "XHeap::_page_allocator"),
			  "XPageAllocator::_used"),
		    0);
	else
		add(used, field(allocator, "ZPageAllocator::_used"), 0);
	for (size_t node = 0; partitions && node < nodes && node < HEAP_USED_TERMS; node++)
		add(used, field(partitions + node * ZGC_NODE_STRIDE, "ZPartition::_used"), 0);
}

void heap_used_find(struct heap_used *used)
{
	uintptr_t heap = load(vmstructs_address("Universe::_collectedHeap"));

	used->count = 0;
	if (vmstructs_flag_is_on("UseG1GC"))
		add(used,
		    field(heap, "G1CollectedHeap::_summary_bytes_used")
			    ?: field(load(field(heap, "G1CollectedHeap::_allocator")),
				     "G1Allocator::_summary_bytes_used"),
		    0);
	else if (hotspot.zgc.colors)
		find_zgc(used, heap);
	else if (hotspot.heap.forwarding)
		add(used,
		    field(heap, "ShenandoahHeap::_used")
			    ?: field(load(field(heap, "ShenandoahHeap::_global_generation")),
				     "ShenandoahGeneration::_used"),
		    0);
	else if (vmstructs_flag_is_on("UseParallelGC"))
		find_parallel(used);
	else if (!vmstructs_flag_is_on("UseConcMarkSweepGC") &&
		 !vmstructs_flag_is_on("UseEpsilonGC"))
		find_serial(used, heap);
}

uint64_t heap_used_read(struct guard *guard, const struct heap_used *used)
{
	uint64_t bytes = 0;

	for (const struct heap_used_term *term = used->terms; term < used->terms + used->count;
	     term++)
		bytes += peek(guard, term->top) - (term->bottom ? peek(guard, term->bottom) : 0);
	return bytes <= INT64_MAX ? bytes : 0;
}
