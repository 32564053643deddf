/* dictionary.h - numbers the functions, frames, stacks, labels and spans that rows refer to.
 *
 * Entries are only added, and never move. So one thread adds, and any thread may read, with no
 * lock, an entry whose id it has been handed. Context: thread. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* Journals hold these numbers. A first reference may be zero, for none. Texts end in a NUL. */
enum entry_kind {
	/* A byte, set if the system name goes on from the name; the name, system name and file. */
	ENTRY_FUNCTION = 1,
	ENTRY_MAPPING, /* a struct mapping_fields; the file and build id */
	/* Refers to a mapping, and functions, innermost first. A struct frame_fields; their lines.
	 */
	ENTRY_FRAME,
	/* Refers to the stack of its callers, and frames, leaf first. The depth of the whole. */
	ENTRY_STACK,
	ENTRY_LABELS, /* keys and values; may refer to the stack of a lock's holder */
	ENTRY_SPAN,   /* refers to its parent; a struct span_fields; the name and trace id */
	ENTRY_HEADER, /* refers to the main binary's mapping; the keys and values of comments */
	ENTRY_KINDS,
};

struct __attribute__((packed)) mapping_fields {
	uint64_t start, limit, file_offset;
};

struct __attribute__((packed)) frame_fields {
	uint64_t address;
	uint32_t kind; /* enum frame_kind */
	int32_t lines[];
};

struct __attribute__((packed)) span_fields {
	uint64_t id;
	int64_t start_ns; /* since the epoch */
};

enum {
	ENTRY_MAX_REFS = (1 << 9) - 1,
	ENTRY_MAX_SIZE = (1 << 20) - 1,
	DICTIONARY_PAGE_IDS = 1 << 11,
	DICTIONARY_PAGES = 1 << 10,
};

/* The log begins a new generation when its dictionary has this size. */
#define DICTIONARY_LIMIT_BYTES ((size_t)32 << 20)

struct entry {
	uint32_t kind : 3, ref_count : 9, size : 20;
	uint32_t refs[]; /* earlier entries; `size` bytes of data follow */
};

/* What an entry is made from. */
struct entry_parts {
	enum entry_kind kind;
	const uint32_t *refs;
	size_t ref_count;
	const void *data;
	size_t size;
};

struct dictionary {
	uint64_t generation;

	/* The adding thread's. */
	uint32_t count;
	size_t bytes;
	struct dictionary_slot *slots;
	size_t slot_count;
	struct dictionary_arena *arena;

	const struct entry **pages[DICTIONARY_PAGES];
};

/* NULL when out of memory. */
struct dictionary *dictionary_new(uint64_t generation);
void dictionary_free(struct dictionary *dictionary);
/* Frees what only adding needs. */
void dictionary_seal(struct dictionary *dictionary);

/* These return an id, counting from 1, or zero when out of memory. The first finds an equal entry
 * if it has added one. */
uint32_t dictionary_add(struct dictionary *dictionary, struct entry_parts parts);
uint32_t dictionary_append(struct dictionary *dictionary, struct entry_parts parts);
/* A stack is cut, from its root, into segments, so that stacks share their callers. */
uint32_t dictionary_add_stack(struct dictionary *dictionary, const uint32_t *frames, size_t count);

static inline const struct entry *dictionary_at(const struct dictionary *dictionary, uint32_t id)
{
	return dictionary->pages[id / DICTIONARY_PAGE_IDS][id % DICTIONARY_PAGE_IDS];
}

static inline const void *entry_data(const struct entry *entry)
{
	return entry->refs + entry->ref_count;
}

/* The text at `*offset` of the data, which then moves past it. "" after the last. */
static inline const char *entry_next_text(const struct entry *entry, size_t *offset)
{
	const char *text = *offset < entry->size ? (const char *)entry_data(entry) + *offset : "";

	*offset += strlen(text) + 1;
	return text;
}
