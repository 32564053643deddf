#include "walker/hotspot/stub_list.h"

#include "platform/os/objects.h"
#include "walker/hotspot/peek.h"
#include "walker/hotspot/vmstructs.h"

#include <sys/param.h>

enum {
	MAX_STUB_DESCS = 4096,
	MAX_DISPATCH_BYTES = 512,
};

/* StubCodeDesc. The VM adds new ones at the head, and frees none. */
struct stub_desc {
	uintptr_t next, group, name;
	struct address_range code;
};

/* VtableStub, which its code follows. */
struct dispatch {
	uintptr_t next;
	int16_t index, abstract_method_offset, null_check_offset;
	uint8_t is_virtual, unused;
};

static uintptr_t head;

static bool read_stub_desc(struct guard *guard, uintptr_t at, struct stub_desc *found)
{
	return at && guard_copy(guard, found, at, sizeof(*found)) &&
	       range_holds(hotspot.libjvm, found->group) &&
	       range_holds(hotspot.code, found->code.start);
}

/* Zero unless the list is whole, and has the call stub. */
static size_t length_of(struct guard *guard, uintptr_t at)
{
	struct stub_desc each;
	bool has_call_stub = false;
	size_t length = 0;

	for (; length < MAX_STUB_DESCS && read_stub_desc(guard, at, &each);
	     at = each.next, length++)
		has_call_stub |= range_holds(each.code, hotspot.call_stub_return);
	return has_call_stub && !at ? length : 0;
}

/* Thousands of variables point into it, and each of its pages would have to be probed. */
static struct address_range class_archive(void)
{
	const uintptr_t *start = (const uintptr_t *)vmstructs_address(
		"MetaspaceObj::_shared_metaspace_base MetaspaceObj::_aot_metaspace_base");
	const uintptr_t *end = (const uintptr_t *)vmstructs_address(
		"MetaspaceObj::_shared_metaspace_top MetaspaceObj::_aot_metaspace_top");

	return start && end ? (struct address_range){ *start, *end } : (struct address_range){ 0 };
}

/* Hundreds of words are two integers, of which the first is zero. */
static bool may_be_from_malloc(uintptr_t value, struct address_range archive)
{
	return value % sizeof(uintptr_t) == 0 && (uint32_t)value && value >> 22 &&
	       value < GUARD_ANYWHERE && !range_holds(hotspot.libjvm, value) &&
	       !range_holds(hotspot.code, value) && !range_holds(archive, value);
}

/* Its head is among the library's zeroed variables. */
bool stub_list_find(void)
{
	if (hotspot.version < FIRST_JDK_WITHOUT_JVMTI)
		return false;

	struct loaded_object variables = objects_zeroed_data((const void *)hotspot.libjvm.start);
	struct address_range archive = class_archive();
	struct guard guard = { 0 };
	size_t longest = 0;

	for (uintptr_t at = roundup(variables.start, sizeof(at)); at + sizeof(at) <= variables.end;
	     at += sizeof(at)) {
		uintptr_t value = *(const volatile uintptr_t *)at;
		size_t length = may_be_from_malloc(value, archive) ? length_of(&guard, value) : 0;

		if (length > longest) {
			longest = length;
			head = at;
		}
	}
	return head;
}

void stub_list_each(void (*found)(const char *name, struct address_range range))
{
	struct guard guard = { 0 };

	for (struct stub_desc each = { .next = peek(&guard, head) };
	     read_stub_desc(&guard, each.next, &each);)
		if (range_holds(hotspot.libjvm, each.name))
			found((const char *)each.name, each.code);
}

const char *stub_list_name(uintptr_t pc)
{
	struct guard guard = { 0 };

	for (struct stub_desc each = { .next = head ? peek(&guard, head) : 0 };
	     read_stub_desc(&guard, each.next, &each);)
		if (each.code.end && range_holds(each.code, pc) &&
		    range_holds(hotspot.libjvm, each.name))
			return (const char *)each.name;
	return NULL;
}

static bool is_dispatch(const struct dispatch *stub)
{
	return (!stub->next || range_holds(hotspot.code, stub->next)) && stub->index >= 0 &&
	       stub->null_check_offset >= 0 && stub->is_virtual <= 1 &&
	       stub->abstract_method_offset > stub->null_check_offset &&
	       stub->abstract_method_offset < MAX_DISPATCH_BYTES;
}

const char *stub_list_name_dispatch(uintptr_t pc)
{
	struct guard guard = { 0 };
	struct dispatch stub;

	for (uintptr_t at = (pc & -sizeof(at)) - sizeof(stub);
	     head && pc - at < MAX_DISPATCH_BYTES && guard_copy(&guard, &stub, at, sizeof(stub));
	     at -= sizeof(at))
		if (is_dispatch(&stub))
			return stub.is_virtual ? "vtable stub" : "itable stub";
	return NULL;
}
