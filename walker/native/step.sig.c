#include "platform/arch/emulate.h"
#include "platform/arch/hot.h"
#include "platform/os/objects.h"
#include "walker/native.h"
#include "walker/native/cfi.h"
#include "walker/native/inferred.h"
#include "walker/native/notes.h"
#include "walker/native/prologue.h"
#include "walker/native/scan.h"
#include "walker/native/tables.h"

/* Keeps a slow path's locals off the stack, and its code out of the cache, until it is taken. */
#define SLOW_PATH __attribute__((noinline))

enum {
	MAX_PREFETCHED = 32,
	MAX_FRAME_BYTES = 1 << 16,
	MAX_SWITCHING_FRAME_BYTES = 1024,
	LONGEST_STACK_BYTES = 64 << 20,
	LONGEST_NOP = 4,
	DIRECT_CALL_BYTES = ARCH_CALL_PUSHES ? 5 : 4,
};

struct native_tables native_tables;

/* The last entry whose key is at most `key`, or NULL. */
static const struct directory_entry *search(const struct directory_entry *entries, size_t count,
					    uint64_t key)
{
	if (count == 0 || entries->key > key)
		return NULL;
	for (; count > 1; count -= count / 2)
		if (entries[count / 2].key <= key)
			entries += count / 2;
	return entries;
}

static const struct directory *current_directory(const struct native_cursor *cursor)
{
	static const struct directory empty;
	/* Pairs with the release in modules.c's publish: the entries are in place. */
	const struct directory *directory =
		atomic_load_explicit(&native_tables.directory, memory_order_acquire);

	return directory && !cursor->unclaimed ? directory : &empty;
}

static void *add_note(struct trace *trace, enum note_kind kind, size_t size)
{
	size_t count = trace_words_for(size);
	uint64_t *words = trace ? trace_reserve(trace, 1 + count) : NULL;

	if (!words)
		return NULL;
	words[0] = trace_word(TRACE_NATIVE_NOTE, (uint64_t)kind << 32 | count);
	return words + 1;
}

/* Copied now, because only now does the stack keep the module loaded. */
static bool note_module(struct guard *guard, const struct image *image, uintptr_t path,
			struct trace *trace)
{
	struct module_note *note = add_note(trace, NOTE_MODULE, sizeof(*note) + image->path_size);

	if (!note)
		return false;
	note->image = *image;
	if (!guard_copy(guard, note->path, path, image->path_size) ||
	    (image->has_build_id &&
	     !guard_copy(guard, note->build_id, image->base + image->identity,
			 image->identity_size)))
		note->image.size = 0;
	return true;
}

/* Addresses are reused after dlclose, so such a module is told by its contents, in every walk. */
SLOW_PATH static bool find_unloadable(struct native_cursor *cursor, uintptr_t pc,
				      struct trace *trace)
{
	const struct directory *directory = current_directory(cursor);
	struct loaded_object found;
	struct image image;
	uintptr_t path;

	if (!objects_find(cursor->guard, pc, &found) ||
	    !guard_load(cursor->guard, (uintptr_t)found.name, &path) ||
	    !image_describe(cursor->guard, found.start, path, &image) ||
	    pc - image.base >= image.size)
		return false;

	const struct directory_entry *entry = search(directory->entries + directory->residents,
						     directory->unloadables, image.fingerprint);
	bool known = entry && entry->key == image.fingerprint;

	cursor->unloadable = (struct native_place){ .base = image.base,
						    .size = image.size,
						    .id = known ? entry->id : 0,
						    .eh_frame_hdr = image.eh_frame_hdr,
						    .indexes = known ? entry->indexes : NULL,
						    .cacheable = known && image.has_build_id };
	cursor->unloadable_fingerprint = image.fingerprint;
	cursor->unloadable_described =
		known || cursor->unclaimed || note_module(cursor->guard, &image, path, trace);
	return true;
}

static bool find_resident(struct native_cursor *cursor, uintptr_t pc)
{
	const struct directory *directory = current_directory(cursor);
	const struct directory_entry *entry = search(directory->entries, directory->residents, pc);

	if (!entry || pc - entry->key >= entry->size)
		return false;
	cursor->resident = (struct native_place){ .base = entry->key,
						  .size = entry->size,
						  .id = entry->id,
						  .eh_frame_hdr = entry->eh_frame_hdr,
						  .indexes = entry->indexes,
						  .cacheable = true };
	return true;
}

static const struct native_place *find_place(struct native_cursor *cursor, uintptr_t pc,
					     struct trace *trace)
{
	if (pc - cursor->resident.base < cursor->resident.size)
		return &cursor->resident;
	if (pc - cursor->unloadable.base < cursor->unloadable.size && cursor->unloadable_described)
		return &cursor->unloadable;
	if (find_resident(cursor, pc))
		return &cursor->resident;
	return find_unloadable(cursor, pc, trace) ? &cursor->unloadable : NULL;
}

EVERY_SAMPLE static void record_frame(const struct native_cursor *cursor,
				      const struct native_place *place, uintptr_t pc,
				      struct trace *trace)
{
	uint32_t offset = (uint32_t)(pc - place->base);
	struct new_module_frame *noted;

	if (trace && place->id)
		trace_put(trace, TRACE_NATIVE, spot_at(place->id, offset));
	else if ((noted = add_note(trace, NOTE_NEW_MODULE_FRAME, sizeof(*noted))))
		*noted = (struct new_module_frame){ cursor->unloadable_fingerprint, offset };
}

static void note_miss(const struct native_place *place, uintptr_t pc, const struct row *row,
		      struct rule rule, struct trace *trace)
{
	/* Frames come first: a miss is only advice, so it leaves them room. */
	const ptrdiff_t spare_words = 256;
	struct miss *miss;

	if (place->cacheable && trace && trace->end - trace->at > spare_words &&
	    (miss = add_note(trace, NOTE_MISS, sizeof(*miss))))
		*miss = (struct miss){ .spot = spot_at(place->id, (uint32_t)(pc - place->base)),
				       .base = place->base,
				       .rule = rule,
				       .start = (uint32_t)(row->start - place->base),
				       .end = (uint32_t)(row->end - place->base),
				       .index_entry = (uint32_t)(row->index_entry - place->base) };
}

SLOW_PATH static enum native_step step_without_fde(struct native_cursor *cursor,
						   const struct native_place *place, uintptr_t pc,
						   struct frame *frame, struct trace *trace)
{
	bool is_trampoline = scan_is_signal_trampoline(cursor->guard, frame);

	record_frame(cursor, place, is_trampoline ? frame->pc : pc, trace);
	if (is_trampoline)
		return row_leave_signal_frame(cursor->guard, frame);
	if (scan_is_root(cursor->guard, frame))
		return NATIVE_ROOT;

	enum native_step inferred = inferred_step(cursor, pc, frame);

	return inferred == NATIVE_NO_RULE && scan_step(cursor, frame, SCAN_FAR) ? NATIVE_STEPPED
										: inferred;
}

static enum cfi_result find_row(struct guard *guard, const struct native_place *place, uintptr_t pc,
				struct row *row)
{
	const struct own_indexes *own = place->indexes ?: &(const struct own_indexes){ 0 };
	uintptr_t header = place->eh_frame_hdr ? place->base + place->eh_frame_hdr : 0;
	enum cfi_result result = cfi_find_row_by(guard, header ?: (uintptr_t)own->eh_frame,
						 header ?: place->base, pc, row);
	/* Pairs with debug_frame_load's store. */
	struct cfi_index *debug = atomic_load_explicit(&own->debug_frame, memory_order_acquire);

	return result == CFI_NOT_COVERED && debug
		       ? cfi_find_debug_row(guard, debug, place->base, pc, row)
		       : result;
}

/* Go has a goroutine return to just inside runtime.goexit, which never made that call, and whose
 * own call comes next. */
static bool is_planted_return(struct guard *guard, const struct row *row, uintptr_t pc)
{
	return pc - row->function <= LONGEST_NOP &&
	       !code_follows_call(guard, pc, &(uintptr_t){ 0 }) &&
	       code_follows_call(guard, pc + DIRECT_CALL_BYTES, &(uintptr_t){ 0 });
}

/* A function that has moved to another stack leaves the frame pointer on the old one. Near it lies
 * the return address of a call of that very function, where the caller's own rule has it. */
static bool return_to_old_stack(struct guard *guard, const struct native_place *place,
				struct row *row, struct frame *frame)
{
	const uintptr_t function = row->function;
	const uintptr_t top = frame->fp + SLOT_FRAME_TOP * sizeof(uintptr_t);
	uintptr_t pc, callee;

	for (uintptr_t sp = top;
	     top - sp < MAX_SWITCHING_FRAME_BYTES && guard_load(guard, sp - sizeof(pc), &pc);
	     sp -= sizeof(pc)) {
		if (pc - place->base >= place->size || !code_follows_call(guard, pc, &callee) ||
		    callee != function)
			continue;
		if (sp == top) {
			*frame = (struct frame){ pc, sp, guard_read(guard, frame->fp).value, NULL };
			return true;
		}
		if (find_row(guard, place, pc - 1, row) == CFI_FOUND &&
		    row->state.cfa_register == DWARF_SP &&
		    sp + (uintptr_t)row->state.cfa_offset == top) {
			*frame = (struct frame){ pc, sp, frame->fp, NULL };
			return true;
		}
	}
	return false;
}

/* No exception relies on these rules, and Go's pass over its changes of stack. So each answer is
 * checked, and none is kept. It uses the row up. */
static enum native_step apply_debug_row(struct row *row, struct native_cursor *cursor,
					const struct native_place *place, struct frame *frame,
					struct trace *trace)
{
	struct guard *guard = cursor->guard;
	struct frame caller = *frame;
	uintptr_t callee = 0;

	if (!frame->registers && is_planted_return(guard, row, frame->pc))
		return NATIVE_ROOT;

	enum native_step result = row_apply(row, cursor, &caller);

	if (result == NATIVE_STEPPED && scan_is_injected(guard, row->function)) {
		/* It is to resume at that pc, which is therefore not past its instruction. */
		*frame = caller;
		frame->pc++;
		if (caller.fp == caller.sp + SLOT_PUSHED_FP * sizeof(frame->fp))
			frame->fp = guard_read(guard, caller.fp).value;
		return result;
	}

	bool is_called = result == NATIVE_STEPPED && code_follows_call(guard, caller.pc, &callee);
	bool is_doubtful =
		result != NATIVE_ROOT && callee != row->function && (callee || !is_called);

	/* Go's rules do not say that a function saves the frame pointer. */
	if (result == NATIVE_STEPPED && row->state.saved[COLUMN_FP].where == SAME_VALUE &&
	    frame->fp == caller.sp + SLOT_PUSHED_FP * sizeof(frame->fp))
		caller.fp = guard_read(guard, frame->fp).value;
	if (is_doubtful && trace)
		trace_put(trace, TRACE_MARK, MARK_STACK_SWITCH);
	if (ARCH_CALL_PUSHES && result != NATIVE_ROOT &&
	    (is_doubtful || frame->fp - frame->sp > LONGEST_STACK_BYTES) &&
	    return_to_old_stack(guard, place, row, frame))
		return NATIVE_STEPPED;
	if (result == NATIVE_STEPPED && !is_called && !scan_is_signal_trampoline(guard, &caller) &&
	    !(find_row(guard, place, caller.pc - 1, row) == CFI_FOUND &&
	      is_planted_return(guard, row, caller.pc)))
		return NATIVE_NO_RULE;
	*frame = caller;
	return result;
}

SLOW_PATH static enum native_step step_without_table(struct native_cursor *cursor,
						     const struct native_place *place, uintptr_t pc,
						     struct frame *frame, struct trace *trace)
{
	struct row row;
	struct rule rule;
	enum cfi_result result = find_row(cursor->guard, place, pc, &row);

	if (result == CFI_NOT_COVERED)
		return step_without_fde(cursor, place, pc, frame, trace);
	/* A tick that Go's handler held back belongs to the code that it preempts. */
	bool has_not_begun = result == CFI_FOUND && !row.index_entry && pc == row.function &&
			     scan_is_injected(cursor->guard, pc);

	/* A trampoline is returned to without having made a call. */
	if (!has_not_begun)
		record_frame(cursor, place,
			     result == CFI_FOUND && row.is_signal_frame ? frame->pc : pc, trace);
	if (result == CFI_UNREADABLE)
		return NATIVE_NO_RULE;
	if (!row.index_entry)
		return apply_debug_row(&row, cursor, place, frame, trace);
	if (!row_pack(&row, &rule))
		return row_apply(&row, cursor, frame);
	note_miss(place, pc, &row, rule, trace);
	return rule_apply(rule, cursor, frame);
}

/* Each step waits for a line of the stack, then for a line of the table. Where there are frame
 * pointers, as in libjvm, they foretell the callers, so the table's lines can load side by side.
 * They are only a hint: no frame is taken from them. */
static void prefetch_callers(struct native_cursor *cursor, const struct native_place *place,
			     const struct frame *frame)
{
	/* Relaxed: nothing is read through it. */
	uintptr_t rules = atomic_load_explicit(&native_tables.rules, memory_order_relaxed);
	uintptr_t below = frame->sp, fp = frame->fp, pc;

	for (int i = 0; i < MAX_PREFETCHED && fp - below < MAX_FRAME_BYTES; i++) {
		below = fp + 2 * sizeof(uintptr_t);
		if (!guard_load(cursor->guard, fp + sizeof(uintptr_t), &pc) ||
		    (pc = arch_code_address(pc)) - place->base >= place->size)
			break;
		__builtin_prefetch(rules_probe(rules, spot_at(place->id, pc - 1 - place->base), 0));
		if (!guard_load(cursor->guard, fp, &fp))
			break;
	}
	cursor->prefetched_to = below;
}

/* Only a frame whose rule counts from it needs it. */
SLOW_PATH static void recover_fp(struct native_cursor *cursor, const struct native_place *place,
				 uintptr_t pc, struct frame *frame)
{
	const struct rule *rule =
		place->cacheable ? rules_find(spot_at(place->id, (uint32_t)(pc - place->base)))
				 : NULL;
	struct row row;

	if ((!rule || rule->cfa_register == DWARF_FP) &&
	    find_row(cursor->guard, place, pc, &row) == CFI_FOUND && !row.state.cfa_expression &&
	    row.state.cfa_register == DWARF_FP)
		frame->fp = prologue_find_fp(cursor->guard, row.function, frame) ?: frame->fp;
}

/* A sleeper in a function that makes no calls, where calls leave the return address in a register.
 */
SLOW_PATH static bool leave_sleeping_leaf(struct native_cursor *cursor,
					  const struct native_place *place, uintptr_t pc,
					  struct frame *frame)
{
	struct row row;

	if (find_row(cursor->guard, place, pc, &row) != CFI_FOUND || row.state.cfa_expression ||
	    row.state.cfa_register != DWARF_SP ||
	    row.state.saved[COLUMN_RETURN].where != SAME_VALUE)
		return false;

	uintptr_t sp = frame->sp + (uintptr_t)row.state.cfa_offset;
	uintptr_t return_address = prologue_find_return(cursor->guard, row.function, sp);

	if (return_address)
		*frame = (struct frame){ return_address, sp, frame->fp, NULL };
	return return_address;
}

EVERY_SAMPLE enum native_step native_step(struct native_cursor *cursor, struct frame *frame,
					  struct trace *trace)
{
	/* A call may be a function's last instruction, so look inside it. */
	uintptr_t pc = frame->registers ? frame->pc : frame->pc - 1;
	const struct native_place *place = find_place(cursor, pc, trace);

	if (!place)
		return NATIVE_NOT_ELF;
	if (!ARCH_CALL_PUSHES && frame->fp == FRAME_UNKNOWN_FP &&
	    leave_sleeping_leaf(cursor, place, pc, frame)) {
		record_frame(cursor, place, pc, trace);
		return NATIVE_STEPPED;
	}
	if (frame->fp == FRAME_UNKNOWN_FP)
		recover_fp(cursor, place, pc, frame);
	/* Without trapping, a wrong hint would cost a system call. */
	if (cursor->guard->trapped && frame->sp > cursor->prefetched_to)
		prefetch_callers(cursor, place, frame);

	const struct rule *rule =
		place->cacheable ? rules_find(spot_at(place->id, (uint32_t)(pc - place->base)))
				 : NULL;

	if (!rule)
		return step_without_table(cursor, place, pc, frame, trace);
	record_frame(cursor, place, pc, trace);
	return rule_apply(*rule, cursor, frame);
}

bool native_has_rule(struct native_cursor *cursor, const struct frame *frame, struct trace *trace)
{
	uintptr_t pc = frame->pc - !frame->registers;
	const struct native_place *place = find_place(cursor, pc, trace);
	struct row row;

	return place && ((place->cacheable &&
			  rules_find(spot_at(place->id, (uint32_t)(pc - place->base)))) ||
			 find_row(cursor->guard, place, pc, &row) == CFI_FOUND ||
			 scan_is_signal_trampoline(cursor->guard, frame));
}

bool native_record(struct native_cursor *cursor, uintptr_t pc, struct trace *trace)
{
	const struct native_place *place = find_place(cursor, pc, trace);

	if (place)
		record_frame(cursor, place, pc, trace);
	return place;
}
