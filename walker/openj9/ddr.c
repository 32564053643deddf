#include "walker/openj9/ddr.h"

#include <string.h>

enum {
	VERSION = 1
};

struct header {
	uint32_t version;
	uint8_t bool_size, word_size, bitfield_format, padding;
	uint32_t structures_size, strings_size, count;
};

/* Its fields follow it, and then its constants. A name is a place among the strings. */
struct structure {
	uint32_t name, parent, size, fields, constants;
};

/* A field has a type and an offset, and a constant the halves of its value. */
struct member {
	uint32_t name, words[2];
};

bool ddr_open(struct ddr *ddr, const void *bytes, size_t size)
{
	struct header header;

	if (size < sizeof(header))
		return false;
	memcpy(&header, bytes, sizeof(header));
	if (header.version != VERSION || header.word_size != sizeof(uintptr_t) ||
	    (uint64_t)header.structures_size + header.strings_size > size - sizeof(header))
		return false;
	*ddr = (struct ddr){ .structures = (const uint8_t *)bytes + sizeof(header),
			     .structures_size = header.structures_size,
			     .strings_size = header.strings_size };
	ddr->strings = ddr->structures + ddr->structures_size;
	return true;
}

/* A string is its length in two bytes, and then its text. */
static bool is_named(const struct ddr *ddr, uint64_t at, const char *name, size_t length)
{
	uint16_t own_length;

	if (at + sizeof(own_length) + length > ddr->strings_size)
		return false;
	memcpy(&own_length, ddr->strings + at, sizeof(own_length));
	return own_length == length &&
	       memcmp(ddr->strings + at + sizeof(own_length), name, length) == 0;
}

/* Returns where it ends, or zero if it does not fit. */
static uint64_t read_structure(const struct ddr *ddr, uint64_t at, struct structure *structure)
{
	if (at + sizeof(*structure) > ddr->structures_size)
		return 0;
	memcpy(structure, ddr->structures + at, sizeof(*structure));
	at += sizeof(*structure) +
	      ((uint64_t)structure->fields + structure->constants) * sizeof(struct member);
	return at <= ddr->structures_size ? at : 0;
}

static bool find_structure(struct ddr *ddr, const char *name, struct structure *structure)
{
	size_t length = strlen(name);

	if (read_structure(ddr, ddr->last, structure) &&
	    is_named(ddr, structure->name, name, length))
		return true;
	for (uint64_t at = 0, end; (end = read_structure(ddr, at, structure)); at = end) {
		ddr->last = (uint32_t)at;
		if (is_named(ddr, structure->name, name, length))
			return true;
	}
	return false;
}

bool ddr_find(struct ddr *ddr, const char *structure, const char *name, uint64_t *value)
{
	struct structure found;
	struct member member;

	if (!find_structure(ddr, structure, &found))
		return false;
	*value = found.size;
	for (size_t i = 0; name && i < (size_t)found.fields + found.constants; i++) {
		memcpy(&member, ddr->structures + ddr->last + sizeof(found) + i * sizeof(member),
		       sizeof(member));
		if (!is_named(ddr, member.name, name, strlen(name)))
			continue;
		*value = i < found.fields ? member.words[1]
					  : member.words[0] | (uint64_t)member.words[1] << 32;
		return true;
	}
	return !name;
}
