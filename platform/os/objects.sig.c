#include "platform/os/object_list.h"

#include <stdatomic.h>

enum {
	MAX_OBJECTS = 1 << 16,
	HINTS = 256,
	HINT_SHIFT = 16,
};

struct object_list object_list;

/* By address, the entry that last held it. Relaxed: each is checked before it is believed. */
static _Atomic uintptr_t hints[HINTS];

#define FIELD(guard, entry, name) guard_read(guard, (entry) + offsetof(struct link_map, name)).value

struct loaded_object object_list_read(struct guard *guard, uintptr_t entry)
{
	uintptr_t start = guard_read(guard, entry + object_list.start_at).value;
	uintptr_t end = guard_read(guard, entry + object_list.start_at + sizeof(start)).value;

	if (object_list.has_size)
		end = start + (end ?: object_list.loader_size);
	return (struct loaded_object){ start, start ? end : 0,
				       (const char *const *)(entry +
							     offsetof(struct link_map, l_name)) };
}

static bool holds(struct guard *guard, uintptr_t entry, uintptr_t address,
		  struct loaded_object *object)
{
	*object = object_list_read(guard, entry);
	return address >= object->start && address < object->end;
}

static bool is_listed(struct guard *guard, uintptr_t entry)
{
	return entry == (uintptr_t)object_list.first->debug.r_map ||
	       FIELD(guard, FIELD(guard, entry, l_prev), l_next) == entry;
}

/* Zero if there is none. The program comes last, as a library may lie between its segments. */
static uintptr_t search(struct guard *guard, const struct r_debug *list, uintptr_t address,
			struct loaded_object *object)
{
	uintptr_t head = (uintptr_t)list->r_map, entry = head;

	for (unsigned i = 0; i < MAX_OBJECTS && (entry = FIELD(guard, entry, l_next)); i++)
		if (holds(guard, entry, address, object))
			return entry;
	return head && holds(guard, head, address, object) ? head : 0;
}

bool objects_find(struct guard *guard, uintptr_t address, struct loaded_object *object)
{
	_Atomic uintptr_t *hint = &hints[(address >> HINT_SHIFT) % HINTS];
	uintptr_t entry = atomic_load_explicit(hint, memory_order_relaxed);

	if (entry && holds(guard, entry, address, object) && is_listed(guard, entry))
		return true;
	entry = 0;
	for (const struct loader_namespace *each = object_list.first; each && !entry;
	     each = each->debug.r_version > 1 ? each->next : NULL)
		entry = search(guard, &each->debug, address, object);
	atomic_store_explicit(hint, entry, memory_order_relaxed);
	return entry;
}
