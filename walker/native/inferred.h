/* inferred.h - unwind rules for a C library that comes with none, as musl does.
 *
 * They are worked out once, from its instructions. */
#pragma once

#include "walker/native/row.h"

#include <stdatomic.h>

/* A row lasts until the next begins. Offsets count from the table's start. */
struct inferred_row {
	uint32_t start, function;
	struct rule rule;
	bool is_known;
};

struct inferred_table {
	uintptr_t start, size;
	size_t count;
	struct inferred_row *rows;
};

/* Never freed. */
extern const struct inferred_table *_Atomic inferred_table;

/* Context: thread. `code` is all instructions and padding. False if there is no memory. */
bool inferred_build(const uint8_t *code, size_t size, struct inferred_table *table);

/* Context: signal. NULL outside the table. */
const struct inferred_row *inferred_find(const struct inferred_table *table, uintptr_t pc);

/* Context: signal. Turns `frame` into its caller, or leaves it alone and says why not. */
enum native_step inferred_step(struct native_cursor *cursor, uintptr_t pc, struct frame *frame);
