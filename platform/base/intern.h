/* intern.h - numbers distinct byte strings 1, 2, 3... and keeps one copy of each, for about ten
 * bytes more. A zeroed table is empty. Context: thread; one at a time for each table. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct intern {
	/* The keys end to end: keys whose sizes are multiples of 8 or 4 stay so aligned. */
	unsigned char *bytes;
	uint32_t *starts; /* by id - 1, with one more for the end */
	uint32_t *slots;  /* the id, under spare bits of its hash */
	size_t byte_capacity, start_capacity, slot_count;
	uint32_t count;
};

/* Returns the key's id, or 0 if it is not there. */
uint32_t intern_find(const struct intern *table, const void *key, size_t size);
/* Returns the key's id, or 0 when out of memory. Moves the stored keys. */
uint32_t intern_add(struct intern *table, const void *key, size_t size);
size_t intern_memory(const struct intern *table);
void intern_clear(struct intern *table);

static inline const void *intern_key(const struct intern *table, uint32_t id)
{
	return table->bytes + table->starts[id - 1];
}

static inline size_t intern_size(const struct intern *table, uint32_t id)
{
	return table->starts[id] - table->starts[id - 1];
}
