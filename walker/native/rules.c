#include "walker/native/tables.h"
#include "walker/rcu.h"
#include "walker/tables.h"

#include <stdlib.h>

enum {
	MIN_ORDER = 10,
	MAX_ORDER = 17, /* 2 MiB */
};

static void insert(uintptr_t rules, uint64_t range, struct rule rule)
{
	for (size_t probe = 0; probe < RULES_MAX_PROBES; probe++) {
		struct rule_entry *entry = rules_probe(rules, range >> GRANULE_BITS, probe);

		if (entry->range == 0) {
			entry->rule = rule;
			/* Pairs with rules_find's acquire. */
			atomic_store_explicit(&entry->range, range, memory_order_release);
			walker_tables->rules_used++;
			return;
		}
	}
}

static bool rebuild(unsigned order, bool (*is_wanted)(uint32_t id))
{
	size_t bytes = sizeof(struct rule_entry) << order;
	void *entries = aligned_alloc(ARCH_CACHE_LINE, bytes);
	uintptr_t old = native_tables.rules, new = (uintptr_t)entries | order;

	if (!entries)
		return false;
	memset(entries, 0, bytes);
	walker_tables->rules_used = 0;
	for (size_t i = 0; i < rules_capacity(old); i++) {
		const struct rule_entry *entry = &rules_entries(old)[i];

		if (entry->range && is_wanted(spot_id(entry->range >> GRANULE_BITS)))
			insert(new, entry->range, entry->rule);
	}
	/* Pairs with rules_find's acquire. */
	atomic_store_explicit(&native_tables.rules, new, memory_order_release);
	if (old)
		rcu_retire(rules_entries(old), free);
	return true;
}

static bool all(uint32_t id)
{
	return id != 0;
}

static bool none(uint32_t id)
{
	return id == 0;
}

/* At its largest the table starts afresh, and refills with what is still being hit. */
static bool make_room(void)
{
	uintptr_t rules = native_tables.rules;
	unsigned order = rules % 64;

	if (walker_tables->rules_used < rules_capacity(rules) / 3)
		return true;
	if (order == MAX_ORDER)
		return rebuild(order, none);
	return rebuild(rules ? order + 1 : MIN_ORDER, all);
}

void rules_add(uint64_t first, uint64_t end, struct rule rule)
{
	while (first < end && make_room()) {
		uint64_t last = first | (GRANULE - 1);

		if (last >= end)
			last = end - 1;
		if (!rules_find(first) || !rules_find(last))
			insert(native_tables.rules, first << GRANULE_BITS | (last - first), rule);
		first = last + 1;
	}
}

void rules_keep_only(bool (*is_wanted)(uint32_t id))
{
	if (native_tables.rules)
		rebuild(native_tables.rules % 64, is_wanted);
}
