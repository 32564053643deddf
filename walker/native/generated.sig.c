#include "walker/native/generated.h"

#include "platform/arch/emulate.h"
#include "walker/native/scan.h"

enum {
	WORD = sizeof(uintptr_t),
	MAX_FRAME_BYTES = 1 << 20,
};

/* As at a function's start and end, where its frame pointer is its caller's. */
static bool return_at_once(struct guard *guard, struct frame *frame)
{
	uintptr_t pc = guard_read(guard, frame->sp).value;

	if (!ARCH_CALL_PUSHES || !frame->registers ||
	    !code_follows_call(guard, pc, &(uintptr_t){ 0 }))
		return false;
	*frame = (struct frame){ pc, frame->sp + WORD, frame->fp, NULL };
	return true;
}

static bool follow_frame_pointer(struct guard *guard, struct frame *frame,
				 struct generated_note *note, struct trace *trace)
{
	struct frame caller = { .sp = frame->fp + SLOT_FRAME_TOP * WORD };
	size_t count = (frame->fp - frame->sp) / WORD;

	if (frame->fp % WORD || count > MAX_FRAME_BYTES / WORD ||
	    !guard_load(guard, frame->fp + SLOT_LINK * WORD, &caller.fp) ||
	    !guard_load(guard, frame->fp + SLOT_RETURN_PC * WORD, &caller.pc))
		return false;
	caller.pc = arch_code_address(caller.pc);
	note->is_whole = count <= GENERATED_MAX_WORDS;
	count = note->is_whole ? count : GENERATED_MAX_WORDS;
	if (!code_follows_call(guard, caller.pc, &(uintptr_t){ 0 }) || !trace_reserve(trace, count))
		return false;
	note->word_count = (uint32_t)count;
	if (!guard_copy(guard, note->words, frame->sp, count * WORD))
		return false;
	*frame = caller;
	return true;
}

bool generated_step(struct native_cursor *cursor, struct frame *frame, bool is_in_file,
		    struct trace *trace)
{
	uint64_t *item = trace_reserve(trace, 1 + trace_words_for(sizeof(struct generated_note)));

	if (!item)
		return false;

	struct generated_note *note = (void *)(item + 1);

	*note = (struct generated_note){ .pc = frame->pc - !frame->registers,
					 .is_in_file = is_in_file };
	/* For code in a file, the first has been tried. */
	if (!is_in_file && scan_step(cursor, frame, SCAN_NEAR))
		note->evidence = GENERATED_BY_INSTRUCTIONS;
	else if (return_at_once(cursor->guard, frame))
		note->evidence = GENERATED_BY_TOP_OF_STACK;
	else if (follow_frame_pointer(cursor->guard, frame, note, trace))
		note->evidence = GENERATED_BY_FRAME_POINTER;
	note->caller_pc = frame->pc;
	*item = trace_word(TRACE_GENERATED, (uint64_t)(trace->at - item - 1));
	return note->evidence != GENERATED_NO_STEP;
}
