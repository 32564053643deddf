/* ids.h - small numbers for objects, counting from 1 and reused. A zeroed table is empty. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct ids {
	struct id_slot {
		void *object;
		uint32_t next_free;
	} * slots;
	size_t capacity;
	uint32_t highest, first_free, count;
};

/* Zero when out of memory. */
uint32_t ids_add(struct ids *ids, void *object);
void ids_remove(struct ids *ids, uint32_t id);

/* NULL for an id that is not in use. */
static inline void *ids_get(const struct ids *ids, uint64_t id)
{
	return id > 0 && id <= ids->highest ? ids->slots[id].object : NULL;
}
