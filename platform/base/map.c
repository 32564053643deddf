#include "platform/base/map.h"

#include "platform/base/array.h"
#include "platform/base/hash.h"

#include <stdlib.h>

static size_t home_of(const struct map *map, uint64_t key)
{
	return hash_word(0, key) & (map->capacity - 1);
}

/* The entry that holds the key, or the empty one where it would go. */
static struct map_entry *probe(const struct map *map, uint64_t key)
{
	size_t at = home_of(map, key);

	while (map->entries[at].key && map->entries[at].key != key)
		at = (at + 1) & (map->capacity - 1);
	return &map->entries[at];
}

static bool grow(struct map *map)
{
	struct map grown = { .capacity = map->capacity ? map->capacity * 2 : 16,
			     .count = map->count };

	grown.entries = array_of_zeroes(grown.capacity, sizeof(*grown.entries));
	if (!grown.entries)
		return false;
	map_for_each(entry, map)
		*probe(&grown, entry->key) = *entry;
	array_give_back(map->entries, map->capacity * sizeof(*map->entries));
	*map = grown;
	return true;
}

/* Closes the gap, so that lookups need no tombstones. */
static void remove_at(struct map *map, size_t gap)
{
	size_t mask = map->capacity - 1;

	for (size_t at = (gap + 1) & mask; map->entries[at].key; at = (at + 1) & mask) {
		if (((at - home_of(map, map->entries[at].key)) & mask) >= ((at - gap) & mask)) {
			map->entries[gap] = map->entries[at];
			gap = at;
		}
	}
	map->entries[gap] = (struct map_entry){ 0 };
	map->count--;
}

void *map_get(const struct map *map, uint64_t key)
{
	return map->count ? probe(map, key)->value : NULL;
}

void map_prefetch(const struct map *map, uint64_t key)
{
	if (map->count)
		__builtin_prefetch(&map->entries[home_of(map, key)]);
}

bool map_put(struct map *map, uint64_t key, void *value)
{
	if (map->count >= map->capacity / 4 * 3 && !grow(map))
		return false;

	struct map_entry *entry = probe(map, key);

	map->count += !entry->key;
	*entry = (struct map_entry){ key, value };
	return true;
}

void *map_remove(struct map *map, uint64_t key)
{
	void *value = map_get(map, key);

	if (value)
		remove_at(map, (size_t)(probe(map, key) - map->entries));
	return value;
}

void map_remove_if(struct map *map, bool (*drop)(uint64_t, void *, void *), void *context)
{
	for (size_t at = 0; at < map->capacity; at++)
		while (map->entries[at].key &&
		       drop(map->entries[at].key, map->entries[at].value, context))
			remove_at(map, at);
}

void map_clear(struct map *map)
{
	free(map->entries);
	*map = (struct map){ 0 };
}
