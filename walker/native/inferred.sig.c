#include "walker/native/inferred.h"

#include "platform/arch/emulate.h"

const struct inferred_table *_Atomic inferred_table;

const struct inferred_row *inferred_find(const struct inferred_table *table, uintptr_t pc)
{
	if (!table || pc - table->start >= table->size)
		return NULL;

	const struct inferred_row *row = table->rows;

	for (size_t count = table->count; count > 1; count -= count / 2)
		if (row[count / 2].start <= pc - table->start)
			row += count / 2;
	return row;
}

enum native_step inferred_step(struct native_cursor *cursor, uintptr_t pc, struct frame *frame)
{
	const struct inferred_row *row = inferred_find(inferred_table, pc);
	struct frame caller = *frame;

	if (!row || !row->is_known || rule_apply(row->rule, cursor, &caller) != NATIVE_STEPPED)
		return NATIVE_NO_RULE;
	/* A program's entry may clear these two, and jump. */
	if (!ARCH_CALL_PUSHES && !caller.pc && !caller.fp)
		return NATIVE_ROOT;
	if (!code_follows_call(cursor->guard, caller.pc, &(uintptr_t){ 0 }))
		return NATIVE_NO_RULE;
	*frame = caller;
	return NATIVE_STEPPED;
}
