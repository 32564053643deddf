/* frames.h - the frames that OpenJ9's interpreter builds, and the special ones that stand for a
 * call out of Java or into it. A frame's base is the address of its last word. See stackframes.h in
 * its source. Context: signal. */
#pragma once

#include "walker/openj9/method.h"
#include "walker/openj9/steps.h"

/* In place of a pc. */
enum {
	END_OF_STACK = 0,
	GENERIC_FRAME = 1,
	METHOD_FRAME = 2,
	NATIVE_FRAME = 3,
	RESOLVE_FRAME = 5,
	CALL_OUT_FRAME = 6,
	JNI_FRAME = 7,
	LAST_SPECIAL = 16,
};

/* Words from the base. */
enum {
	SAVED_ARG0 = 0,
	SAVED_PC_SLOT = -1,
	SAVED_LITERALS = -2,
	FLAGS = -3,
	METHOD = -4,
	/* Of a resolve frame. */
	CALLER_SP = 0,
	RETURN_ADDRESS = -1,
};

enum {
	WORD = sizeof(uintptr_t),
	IS_INVISIBLE = 2,
	TAGS = 3,
	/* In a special frame, `literals` counts the bytes that have been pushed on it. */
	MOST_PUSHED_BYTES = 4096,
	CALL_IN_BYTES = 3,
};

static inline bool is_call_in(uintptr_t pc)
{
	return pc == openj9.call_in_pc || pc == openj9.call_in_pc + CALL_IN_BYTES;
}

static inline uintptr_t special_base(const struct openj9_anchor *anchor)
{
	return anchor->sp + anchor->literals -
	       (anchor->pc == GENERIC_FRAME ? FLAGS : METHOD) * (intptr_t)WORD;
}

static inline uintptr_t interpreted_base(struct guard *guard, uintptr_t rom, uintptr_t arg0)
{
	uint32_t modifiers = openj9_modifiers(guard, rom);
	bool has_hidden_slot =
		modifiers & OPENJ9_SYNCHRONIZED ||
		(modifiers & (openj9.is_object_constructor | openj9.is_empty_method)) ==
			openj9.is_object_constructor;

	return arg0 -
	       (uintptr_t)WORD * (peek_u8(guard, rom + openj9.rom_arguments) +
				  peek_u16(guard, rom + openj9.rom_temporaries) + has_hidden_slot);
}

static inline bool is_in_method(struct guard *guard, uintptr_t rom, uintptr_t pc)
{
	return pc - rom - openj9.rom_size < openj9_code_size(guard, rom);
}

static inline uintptr_t j2i_start(uintptr_t base)
{
	return base + WORD - openj9.j2i_size;
}

/* Moves the anchor to the roots that a frame has saved. */
void openj9_leave_frame(struct walk *walk, uintptr_t base);
