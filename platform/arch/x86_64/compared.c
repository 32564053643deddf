#include "platform/arch/compared.h"

#include "platform/arch/x86_64/decode.h"

#include <string.h>

enum {
	COMPARE_WITH_REGISTER = 0x39,
	COMPARE_REGISTER = 0x3b,
	LOAD = 0x8b,
	/* REX.W, the opcode, ModRM and a displacement from the next instruction. */
	RELATIVE_BYTES = 7,
};

static bool is_compared(const uint8_t *at, const uint8_t *end, unsigned loaded)
{
	struct x86_instruction next;

	for (int i = 0; i < COMPARED_WITHIN && end - at >= X86_WINDOW && x86_decode(at, &next);
	     i++, at += next.length)
		if (next.map == X86_ONE_BYTE && next.wide &&
		    (next.opcode == COMPARE_WITH_REGISTER || next.opcode == COMPARE_REGISTER) &&
		    (next.reg == loaded || (!next.memory && next.base == loaded)))
			return true;
	return false;
}

void compared_words(const uint8_t *code, size_t size, uintptr_t first, uintptr_t last,
		    void (*found)(uintptr_t word, void *context), void *context)
{
	for (const uint8_t *at = code, *end = code + size; end - at >= RELATIVE_BYTES; at++) {
		int32_t distance;

		memcpy(&distance, at + 3, sizeof(distance));

		uintptr_t word = (uintptr_t)at + RELATIVE_BYTES + (uintptr_t)(intptr_t)distance;

		if (word - first > last - first || (at[0] & 0xfb) != 0x48 || (at[2] & 0xc7) != 5)
			continue;
		if (at[1] == COMPARE_WITH_REGISTER || at[1] == COMPARE_REGISTER ||
		    (at[1] == LOAD &&
		     is_compared(at + RELATIVE_BYTES, end, (at[0] & 4) << 1 | at[2] >> 3)))
			found(word, context);
	}
}
