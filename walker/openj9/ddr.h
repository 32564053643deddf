/* ddr.h - reads j9ddr.dat, in which a build of OpenJ9 describes its own structures for debuggers.
 * Context: thread. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct ddr {
	const uint8_t *structures, *strings;
	uint32_t structures_size, strings_size;
	uint32_t last; /* where the structure that was last asked for is */
};

/* False unless the bytes are such a file, for a 64-bit VM. They must outlast `ddr`. */
bool ddr_open(struct ddr *ddr, const void *bytes, size_t size);

/* Gives a field's offset, a constant's value or, with no name, the structure's size. False if there
 * is none. */
bool ddr_find(struct ddr *ddr, const char *structure, const char *name, uint64_t *value);
