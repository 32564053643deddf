#include "platform/base/intern.h"

#include "platform/base/array.h"
#include "platform/base/hash.h"

#include <stdlib.h>

/* Ids are smaller than the slot count, so a slot's upper bits are free to hold part of the hash,
 * which spares most comparisons of keys. */
static uint32_t id_mask(const struct intern *table)
{
	return (uint32_t)table->slot_count - 1;
}

static uint32_t tag_of(const struct intern *table, uint64_t hash)
{
	return (uint32_t)(hash >> 32) & ~id_mask(table);
}

static uint32_t find(const struct intern *table, uint64_t hash, const void *key, size_t size)
{
	if (!table->count)
		return 0;

	uint32_t mask = id_mask(table), tag = tag_of(table, hash);

	for (uint32_t at = hash & mask; table->slots[at]; at = (at + 1) & mask) {
		uint32_t id = table->slots[at] & mask;

		if ((table->slots[at] & ~mask) == tag && intern_size(table, id) == size &&
		    memcmp(intern_key(table, id), key, size) == 0)
			return id;
	}
	return 0;
}

static void place(struct intern *table, uint64_t hash, uint32_t id)
{
	uint32_t at = hash & id_mask(table);

	while (table->slots[at])
		at = (at + 1) & id_mask(table);
	table->slots[at] = tag_of(table, hash) | id;
}

static bool grow_slots(struct intern *table)
{
	size_t slot_count = table->slot_count ? table->slot_count * 2 : 16;
	uint32_t *slots =
		slot_count <= UINT32_MAX ? array_of_zeroes(slot_count, sizeof(*slots)) : NULL;

	if (!slots)
		return false;
	array_give_back(table->slots, table->slot_count * sizeof(*slots));
	table->slots = slots;
	table->slot_count = slot_count;
	for (uint32_t id = 1; id <= table->count; id++)
		place(table, hash_bytes(0, intern_key(table, id), intern_size(table, id)), id);
	return true;
}

static size_t bytes_used(const struct intern *table)
{
	return table->count ? table->starts[table->count] : 0;
}

uint32_t intern_find(const struct intern *table, const void *key, size_t size)
{
	return find(table, hash_bytes(0, key, size), key, size);
}

uint32_t intern_add(struct intern *table, const void *key, size_t size)
{
	uint64_t hash = hash_bytes(0, key, size);
	uint32_t id = find(table, hash, key, size);
	size_t start = bytes_used(table);

	if (id)
		return id;
	if (size >= UINT32_MAX - start ||
	    !array_reserve(table->bytes, table->byte_capacity, start + size + 1) ||
	    !array_reserve(table->starts, table->start_capacity, (size_t)table->count + 2) ||
	    (table->count >= table->slot_count / 4 * 3 && !grow_slots(table)))
		return 0;
	id = ++table->count;
	memcpy(table->bytes + start, key, size);
	table->starts[id - 1] = (uint32_t)start;
	table->starts[id] = (uint32_t)(start + size);
	place(table, hash, id);
	return id;
}

size_t intern_memory(const struct intern *table)
{
	return bytes_used(table) + (table->count + table->slot_count) * sizeof(uint32_t);
}

void intern_clear(struct intern *table)
{
	free(table->bytes);
	free(table->starts);
	free(table->slots);
	*table = (struct intern){ 0 };
}
