/* map.h - a hash map from non-zero words to non-null pointers, for one thread at a time.
 * A zeroed map is empty. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct map_entry {
	uint64_t key;
	void *value;
};

struct map {
	struct map_entry *entries;
	size_t capacity, count;
};

void *map_get(const struct map *map, uint64_t key);
/* Asks for the cache line that map_get would wait for. */
void map_prefetch(const struct map *map, uint64_t key);
/* Replaces any earlier value. False when out of memory. */
bool map_put(struct map *map, uint64_t key, void *value);
/* Returns the value that was there, or NULL. */
void *map_remove(struct map *map, uint64_t key);
/* Removes the entries that `drop` picks. It may free the value, and may see a kept one twice. */
void map_remove_if(struct map *map, bool (*drop)(uint64_t key, void *value, void *context),
		   void *context);
/* Frees the map's own memory, not the values. */
void map_clear(struct map *map);

/* The body must not add or remove. */
#define map_for_each(entry, map)                                                                   \
	for (struct map_entry * (entry) = (map)->entries;                                          \
	     (entry) && (entry) < (map)->entries + (map)->capacity; (entry)++)                     \
		if ((entry)->key)
