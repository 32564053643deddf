#include "consumer/log/dictionary.h"

#include "platform/base/array.h"
#include "platform/base/hash.h"
#include "pprof/stacks.h"

#include <stdlib.h>
#include <sys/param.h>

enum {
	ARENA_WORDS = 1 << 13,
	FIRST_SLOTS = 1 << 9,
};

struct dictionary_slot {
	uint32_t hash, id;
};

struct dictionary_arena {
	struct dictionary_arena *older;
	uint32_t used, capacity;
	uint32_t words[];
};

struct dictionary *dictionary_new(uint64_t generation)
{
	struct dictionary *dictionary = calloc(1, sizeof(*dictionary));

	if (dictionary)
		dictionary->generation = generation;
	return dictionary;
}

void dictionary_seal(struct dictionary *dictionary)
{
	array_give_back(dictionary->slots, dictionary->slot_count * sizeof(*dictionary->slots));
	dictionary->slots = NULL;
	dictionary->slot_count = 0;
}

void dictionary_free(struct dictionary *dictionary)
{
	if (!dictionary)
		return;
	for (struct dictionary_arena *arena = dictionary->arena, *older; arena; arena = older) {
		older = arena->older;
		free(arena);
	}
	for (size_t page = 0; page < DICTIONARY_PAGES; page++)
		free(dictionary->pages[page]);
	free(dictionary->slots);
	free(dictionary);
}

static struct entry *allocate(struct dictionary *dictionary, uint32_t words)
{
	struct dictionary_arena *arena = dictionary->arena;

	if (!arena || arena->capacity - arena->used < words) {
		uint32_t capacity = MAX(words, ARENA_WORDS);

		arena = malloc(sizeof(*arena) + capacity * sizeof(*arena->words));
		if (!arena)
			return NULL;
		*arena = (struct dictionary_arena){ dictionary->arena, 0, capacity };
		dictionary->arena = arena;
	}
	arena->used += words;
	return (struct entry *)&arena->words[arena->used - words];
}

uint32_t dictionary_append(struct dictionary *dictionary, struct entry_parts parts)
{
	uint32_t id = dictionary->count + 1, page = id / DICTIONARY_PAGE_IDS;

	if (page == DICTIONARY_PAGES || parts.ref_count > ENTRY_MAX_REFS ||
	    parts.size > ENTRY_MAX_SIZE)
		return 0;
	if (!dictionary->pages[page])
		dictionary->pages[page] = malloc(DICTIONARY_PAGE_IDS * sizeof(struct entry *));

	uint32_t words = (uint32_t)(1 + parts.ref_count + howmany(parts.size, sizeof(uint32_t)));
	struct entry *entry = dictionary->pages[page] ? allocate(dictionary, words) : NULL;

	if (!entry)
		return 0;
	*entry = (struct entry){ parts.kind, parts.ref_count, parts.size };
	for (size_t i = 0; i < parts.ref_count; i++)
		entry->refs[i] = parts.refs[i];
	memcpy(entry->refs + parts.ref_count, parts.data, parts.size);
	dictionary->pages[page][id % DICTIONARY_PAGE_IDS] = entry;
	/* With its place in a page, and its share of the slots. */
	dictionary->bytes +=
		words * sizeof(uint32_t) + sizeof(entry) + 2 * sizeof(struct dictionary_slot);
	return dictionary->count = id;
}

static bool grow_slots(struct dictionary *dictionary)
{
	size_t count = dictionary->slot_count ? 2 * dictionary->slot_count : FIRST_SLOTS;
	struct dictionary_slot *slots = array_of_zeroes(count, sizeof(*slots));

	if (!slots)
		return false;
	for (size_t old = 0; old < dictionary->slot_count; old++) {
		size_t at = dictionary->slots[old].hash & (count - 1);

		if (!dictionary->slots[old].id)
			continue;
		while (slots[at].id)
			at = (at + 1) & (count - 1);
		slots[at] = dictionary->slots[old];
	}
	dictionary_seal(dictionary);
	dictionary->slots = slots;
	dictionary->slot_count = count;
	return true;
}

static bool is_made_of(const struct entry *entry, const struct entry_parts *parts)
{
	return entry->kind == parts->kind && entry->ref_count == parts->ref_count &&
	       entry->size == parts->size &&
	       (!parts->ref_count ||
		memcmp(entry->refs, parts->refs, parts->ref_count * sizeof(*parts->refs)) == 0) &&
	       memcmp(entry_data(entry), parts->data, parts->size) == 0;
}

uint32_t dictionary_add(struct dictionary *dictionary, struct entry_parts parts)
{
	if (dictionary->count >= dictionary->slot_count / 4 * 3 && !grow_slots(dictionary))
		return 0;

	uint32_t hash = (uint32_t)hash_bytes(
		hash_bytes(parts.kind, parts.refs, parts.ref_count * sizeof(*parts.refs)),
		parts.data, parts.size);

	for (size_t at = hash;; at++) {
		struct dictionary_slot *slot =
			&dictionary->slots[at & (dictionary->slot_count - 1)];

		if (!slot->id) {
			*slot = (struct dictionary_slot){ hash,
							  dictionary_append(dictionary, parts) };
			return slot->id;
		}
		if (slot->hash == hash && is_made_of(dictionary_at(dictionary, slot->id), &parts))
			return slot->id;
	}
}

uint32_t dictionary_add_stack(struct dictionary *dictionary, const uint32_t *frames, size_t count)
{
	uint32_t refs[1 + STACKS_SEGMENT_FRAMES] = { 0 };

	for (uint32_t depth = 0; depth < count;) {
		uint32_t length = MIN(count - depth, STACKS_SEGMENT_FRAMES);

		depth += length;
		memcpy(refs + 1, frames + count - depth, length * sizeof(*frames));
		refs[0] = dictionary_add(dictionary,
					 (struct entry_parts){ ENTRY_STACK, refs, 1 + length,
							       &depth, sizeof(depth) });
		if (!refs[0])
			break;
	}
	return refs[0];
}
