#include "jvm/humongous.h"

#include "platform/arch/guard.h"
#include "walker/hotspot/vmstructs.h"

#include <stdatomic.h>
#include <string.h>

/* From JDK 23 most of these types begin with G1. */
#define EITHER(name) "G1" name " " name

enum {
	/* heapRegionType.hpp: of HumongousMask, with or without the bit for pinning. */
	HUMONGOUS_TAG = 4,
	CONTINUES_BIT = 1,
	/* Of a mark word. Otherwise it is displaced, by a lock or a full collection. */
	LOCK_BITS = 3,
	UNLOCKED = 1,
};

static struct {
	_Atomic uintptr_t
		regions; /* biased, so that an address leads to its entry; publishes the rest */
	unsigned shift;
	int tag;
} g1;

static uintptr_t field_of(struct guard *guard, uintptr_t object, const char *names)
{
	int offset = vmstructs_offset(names);

	if (offset < 0 || !object)
		return 0;
	/* The manager is behind a pointer in JDK 12 to 15. */
	return strchr(vmstructs_type(names), '*') ? guard_read(guard, object + offset).value
						  : object + offset;
}

bool humongous_prepare(void)
{
	struct guard guard = { 0 };

	if (g1.regions || !vmstructs_flag_is_on("UseG1GC"))
		return g1.regions;

	uintptr_t heap = guard_read(&guard, vmstructs_address("Universe::_collectedHeap")).value;
	uintptr_t table = field_of(&guard, field_of(&guard, heap, "G1CollectedHeap::_hrm"),
				   EITHER("HeapRegionManager::_regions"));
	int base = vmstructs_offset("G1HeapRegionTable::_biased_base");
	int shift = vmstructs_offset("G1HeapRegionTable::_shift_by");
	int type = vmstructs_offset(EITHER("HeapRegion::_type"));
	int tag = vmstructs_offset(EITHER("HeapRegionType::_tag"));

	if (!table || (base | shift | type | tag) < 0 ||
	    !guard_copy(&guard, &g1.shift, table + shift, sizeof(g1.shift)) || g1.shift > 32)
		return false;
	g1.tag = type + tag;
	g1.regions = guard_read(&guard, table + base).value;
	return g1.regions;
}

static bool starts_region(struct guard *guard, uintptr_t address)
{
	uintptr_t region =
		guard_read(guard, g1.regions + (address >> g1.shift) * sizeof(uintptr_t)).value;
	uint32_t tag;

	return address % (UINT64_C(1) << g1.shift) == 0 && region &&
	       guard_copy(guard, &tag, region + g1.tag, sizeof(tag)) &&
	       (tag & (HUMONGOUS_TAG | CONTINUES_BIT)) == HUMONGOUS_TAG;
}

struct humongous humongous_find(jvmtiEnv *jvmti, jobject object, uint64_t size)
{
	struct guard guard = { 0 };
	jint hash;

	if (!g1.regions || size < UINT64_C(1) << (g1.shift - 1))
		return (struct humongous){ 0 };

	/* A local handle is the place of a plain pointer. */
	uintptr_t address = guard_read(&guard, (uintptr_t)object).value;

	/* The hash in its mark word tells it from the next object at that address. */
	if (!starts_region(&guard, address) ||
	    (*jvmti)->GetObjectHashCode(jvmti, object, &hash) != JVMTI_ERROR_NONE)
		return (struct humongous){ 0 };
	return (struct humongous){ address, guard_read(&guard, address).value };
}

bool humongous_is_alive(const struct humongous *object)
{
	struct guard guard = { 0 };

	if (!starts_region(&guard, object->address))
		return false;

	uintptr_t mark = guard_read(&guard, object->address).value;

	return mark == object->mark || (mark && (mark & LOCK_BITS) != UNLOCKED);
}
