/* tables.h - what the consumer publishes for handlers: the modules it knows, and their rules.
 *
 * Nothing that a handler can see ever changes. The exception table only gains entries, and either
 * table is replaced whole, the old one being retired. */
#pragma once

#include "platform/base/hash.h"
#include "walker/native/row.h"

#include <stdalign.h>
#include <stdatomic.h>

/* An instruction is known by its module's id and its offset, so it does not matter where, or how
 * often, the module is loaded. */
enum {
	SPOT_ID_BITS = 22,
	/* An entry covers part of one granule, and a granule's entries start in one cache line. */
	GRANULE_BITS = 10,
	GRANULE = 1 << GRANULE_BITS,
	RULES_PER_LINE = 4,
	RULES_MAX_PROBES = 32,
};

static inline uint64_t spot_at(uint32_t id, uint32_t offset)
{
	return (uint64_t)id << 32 | offset;
}

static inline uint32_t spot_id(uint64_t spot)
{
	return (uint32_t)(spot >> 32);
}

struct rule_entry {
	/* The first spot, then in GRANULE_BITS how many more follow. Zero: free. */
	_Atomic uint64_t range;
	struct rule rule;
};

struct directory_entry {
	uint64_t key;
	uint32_t size, eh_frame_hdr, id;
	const struct own_indexes *indexes;
};

/* Modules that never unload, sorted by base address; then the others, sorted by fingerprint. */
struct directory {
	uint32_t residents, unloadables;
	struct directory_entry entries[];
};

struct native_tables {
	alignas(64) const struct directory *_Atomic directory;
	/* The entries' address, with the logarithm of their number in its low six bits. */
	_Atomic uintptr_t rules;
};

extern struct native_tables native_tables;

static inline struct rule_entry *rules_entries(uintptr_t rules)
{
	return (struct rule_entry *)(rules & ~(uintptr_t)63);
}

static inline size_t rules_capacity(uintptr_t rules)
{
	return rules ? (size_t)1 << rules % 64 : 0;
}

/* The `probe`th place where the spot's entry may be. */
static inline struct rule_entry *rules_probe(uintptr_t rules, uint64_t spot, size_t probe)
{
	size_t home = hash_word(0, spot >> GRANULE_BITS) * RULES_PER_LINE;

	return &rules_entries(rules)[(home + probe) & (rules_capacity(rules) - 1)];
}

/* Context: signal, holding a ring claim; or the consumer. */
static inline const struct rule *rules_find(uint64_t spot)
{
	/* Pairs with the release in rules.c's rebuild: the entries are in place. */
	uintptr_t rules = atomic_load_explicit(&native_tables.rules, memory_order_acquire);

	for (size_t probe = 0; rules && probe < RULES_MAX_PROBES; probe++) {
		const struct rule_entry *entry = rules_probe(rules, spot, probe);
		/* Pairs with the release in rules.c's insert: the rule is in place. */
		uint64_t range = atomic_load_explicit(&entry->range, memory_order_acquire);

		if (range == 0)
			break;
		if (spot - (range >> GRANULE_BITS) <= range % GRANULE)
			return &entry->rule;
	}
	return NULL;
}

/* Context: the consumer. The spots from `first` up to `end` follow `rule`. The table is a cache:
 * what does not fit is left out. */
void rules_add(uint64_t first, uint64_t end, struct rule rule);
/* Context: the consumer. Drops the entries of every other module. */
void rules_keep_only(bool (*is_wanted)(uint32_t id));
