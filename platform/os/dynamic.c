#include "platform/os/dynamic.h"

#include <string.h>

enum {
	/* Another process may change what is being read. */
	MAX_TAGS = 4096,
	MAX_CHAIN = 4096,
	MAX_NAME = 256,
	MAX_BUCKETS = 1 << 24,
};

uintptr_t dynamic_value(struct guard *guard, const struct dynamic *object, long tag)
{
	Elf64_Dyn entry;

	for (size_t i = 0;
	     i < MAX_TAGS &&
	     guard_copy(guard, &entry, object->section + i * sizeof(entry), sizeof(entry)) &&
	     entry.d_tag != DT_NULL;
	     i++)
		if (entry.d_tag == tag)
			return entry.d_un.d_val;
	return 0;
}

static uintptr_t distance(uintptr_t a, uintptr_t b)
{
	return a < b ? b - a : a - b;
}

/* The loader has added the base, unless the section is read-only. Either way the table is near it.
 */
uintptr_t dynamic_table(struct guard *guard, const struct dynamic *object, long tag)
{
	uintptr_t address = dynamic_value(guard, object, tag);

	if (address &&
	    distance(address + object->base, object->section) < distance(address, object->section))
		return address + object->base;
	return address;
}

struct dynamic dynamic_read(struct guard *guard, uintptr_t base, uintptr_t section)
{
	struct dynamic object = { .base = base, .section = section };

	object.symbols = dynamic_table(guard, &object, DT_SYMTAB);
	object.names = dynamic_table(guard, &object, DT_STRTAB);
	object.gnu_hash = dynamic_table(guard, &object, DT_GNU_HASH);
	object.hash = object.gnu_hash ? 0 : dynamic_table(guard, &object, DT_HASH);
	return object;
}

/* Zero if it cannot be read. */
static uint32_t word_at(struct guard *guard, uintptr_t table, size_t index)
{
	uint32_t word = 0;

	guard_copy(guard, &word, table + index * sizeof(word), sizeof(word));
	return word;
}

/* A GNU hash table starts with its count of buckets, its first symbol and the size of its filter.
 * After the filter come the buckets, and then a link for each symbol, which is odd at a chain's
 * end.
 */
static size_t gnu_bucket(struct guard *guard, uintptr_t table, size_t bucket)
{
	return 4 + 2 * (size_t)word_at(guard, table, 2) + bucket;
}

static uint32_t next_in_gnu_chain(struct guard *guard, uintptr_t table, uint32_t index)
{
	size_t links = gnu_bucket(guard, table, word_at(guard, table, 0));

	return word_at(guard, table, links + index - word_at(guard, table, 1)) & 1 ? 0 : index + 1;
}

/* A GNU hash table does not say: symbols are in the order of their buckets, so the last one ends
 * the last chain. */
size_t dynamic_symbol_count(struct guard *guard, const struct dynamic *object)
{
	uintptr_t table = object->gnu_hash;
	uint32_t last = 0;

	if (!table)
		return object->hash ? word_at(guard, object->hash, 1) : 0;
	for (size_t bucket = word_at(guard, table, 0); bucket && bucket <= MAX_BUCKETS && !last;
	     bucket--)
		last = word_at(guard, table, gnu_bucket(guard, table, bucket - 1));
	for (size_t i = 0; last && i < MAX_CHAIN; i++, last++)
		if (!next_in_gnu_chain(guard, table, last))
			return (size_t)last + 1;
	return 0;
}

/* The symbol after `index` among those that have the name's hash, or with zero the first. */
static uint32_t next_by_gnu_hash(struct guard *guard, uintptr_t table, const char *name,
				 uint32_t index)
{
	size_t count = word_at(guard, table, 0);
	uint32_t hash = 5381;

	if (index)
		return next_in_gnu_chain(guard, table, index);
	for (; *name; name++)
		hash = hash * 33 + (unsigned char)*name;
	return count ? word_at(guard, table, gnu_bucket(guard, table, hash % count)) : 0;
}

static uint32_t next_by_old_hash(struct guard *guard, uintptr_t table, const char *name,
				 uint32_t index)
{
	size_t count = word_at(guard, table, 0);
	uint32_t hash = 0;

	for (; *name; name++) {
		hash = (hash << 4) + (unsigned char)*name;
		hash = (hash ^ (hash >> 24 & 0xf0)) & 0x0fffffff;
	}
	return count ? word_at(guard, table, 2 + (index ? count + index : hash % count)) : 0;
}

uintptr_t dynamic_find(struct guard *guard, const struct dynamic *object, const char *name,
		       uintptr_t previous, Elf64_Sym *symbol)
{
	uint32_t index = previous ? (uint32_t)((previous - object->symbols) / sizeof(*symbol)) : 0;
	size_t size = strlen(name) + 1;
	char found[MAX_NAME];

	for (size_t i = 0; i < MAX_CHAIN && size <= MAX_NAME && object->symbols; i++) {
		index = object->gnu_hash ? next_by_gnu_hash(guard, object->gnu_hash, name, index)
					 : next_by_old_hash(guard, object->hash, name, index);

		uintptr_t entry = object->symbols + index * sizeof(*symbol);

		if (!index || !guard_copy(guard, symbol, entry, sizeof(*symbol)))
			break;
		if (symbol->st_shndx != SHN_UNDEF &&
		    guard_copy(guard, found, object->names + symbol->st_name, 1) &&
		    *found == *name &&
		    guard_copy(guard, found, object->names + symbol->st_name, size) &&
		    memcmp(found, name, size) == 0)
			return entry;
	}
	return 0;
}
