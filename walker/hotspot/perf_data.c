#include "walker/hotspot/perf_data.h"

#include "platform/arch/guard.h"

#include <string.h>

enum {
	MAX_ENTRIES = 4096,
	MAX_NAME = 64,
};

/* Version 2 of the format, which jstat reads from a JVM of any version. */
struct prologue {
	uint8_t magic[4], byte_order, major_version, minor_version, is_accessible;
	uint32_t used, overflow;
	uint64_t modified;
	uint32_t first_entry, entry_count;
};

struct entry {
	uint32_t size, name_at, vector_length;
	uint8_t type, flags, units, variability;
	uint32_t value_at;
};

static uintptr_t find(uintptr_t at, const char *name, bool is_text)
{
	struct guard guard = { 0 };
	size_t size = strlen(name) + 1;
	struct prologue prologue;
	struct entry entry;
	char found[MAX_NAME];

	if (size > sizeof(found) || !guard_copy(&guard, &prologue, at, sizeof(prologue)) ||
	    memcmp(prologue.magic, "\xca\xfe\xc0\xc0", sizeof(prologue.magic)) != 0 ||
	    prologue.major_version != 2)
		return 0;
	at += prologue.first_entry;
	for (uint32_t i = 0; i < prologue.entry_count && i < MAX_ENTRIES &&
			     guard_copy(&guard, &entry, at, sizeof(entry));
	     i++, at += entry.size)
		if (entry.type == (is_text ? 'B' : 'J') && (entry.vector_length > 0) == is_text &&
		    guard_copy(&guard, found, at + entry.name_at, size) &&
		    memcmp(found, name, size) == 0)
			return at + entry.value_at;
	return 0;
}

uintptr_t perf_data_find(uintptr_t at, const char *name)
{
	return find(at, name, false);
}

uintptr_t perf_data_find_text(uintptr_t at, const char *name)
{
	return find(at, name, true);
}
