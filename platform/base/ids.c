#include "platform/base/ids.h"

#include "platform/base/array.h"

uint32_t ids_add(struct ids *ids, void *object)
{
	uint32_t id = ids->first_free;

	if (id)
		ids->first_free = ids->slots[id].next_free;
	else if (array_reserve(ids->slots, ids->capacity, (size_t)ids->highest + 2))
		id = ++ids->highest;
	else
		return 0;
	ids->slots[id].object = object;
	ids->count++;
	return id;
}

void ids_remove(struct ids *ids, uint32_t id)
{
	ids->slots[id] = (struct id_slot){ .next_free = ids->first_free };
	ids->first_free = id;
	ids->count--;
}
