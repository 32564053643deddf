#include "platform/os/dynamic.h"

#include <string.h>

enum {
	/* Another process may change what is being read. */
	MAX_TAGS = 4096,
	MAX_CHAIN = 4096,
	MAX_NAME = 256,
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

/* The loader has added the base, unless the section is read-only. */
uintptr_t dynamic_table(struct guard *guard, const struct dynamic *object, long tag)
{
	uintptr_t address = dynamic_value(guard, object, tag);

	return address && address < object->base ? object->base + address : address;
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

/* The symbol after `index` among those that have the name's hash, or with zero the first. */
static uint32_t next_by_gnu_hash(struct guard *guard, uintptr_t table, const char *name,
				 uint32_t index)
{
	size_t count = word_at(guard, table, 0), buckets = 4 + 2 * (size_t)word_at(guard, table, 2);
	uint32_t hash = 5381;

	if (index) {
		size_t link = buckets + count + index - word_at(guard, table, 1);

		return word_at(guard, table, link) & 1 ? 0 : index + 1;
	}
	for (; *name; name++)
		hash = hash * 33 + (unsigned char)*name;
	return count ? word_at(guard, table, buckets + hash % count) : 0;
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
