/* go_table.h - the functions of a Go program, from its runtime's own table, which survives
 * stripping. The layout is that of Go 1.18 and later. Context: the consumer. */
#pragma once

#include "platform/base/writer.h"
#include "walker/native/elf_file.h"

struct go_table {
	uint32_t count;
	uint32_t text;	 /* from the module's base */
	uint8_t quantum; /* of an instruction's length */
	struct go_part {
		uint8_t *bytes;
		size_t size;
	} names, pc_values, functions;
};

struct go_function {
	uint32_t start, size; /* from the module's base */
	uint32_t name;	      /* its place in `names` */
	uint32_t frame_sizes; /* its place in `pc_values`; zero if it has none */
};

/* False if the module has no Go code. Call go_table_clear in either case. */
bool go_table_read(const struct elf_file *file, struct go_table *table);
void go_table_clear(struct go_table *table);

/* False if the entry is garbled. */
bool go_table_function(const struct go_table *table, uint32_t index, struct go_function *function);

/* Writes the .debug_frame that Go's linker would have. `link_base` is the image's. */
void go_table_write_rules(const struct go_table *table, uint64_t link_base, struct writer *out);
