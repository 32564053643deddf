#include "walker/hotspot/bytecodes.h"

#include "walker/hotspot/layout.h"
#include "walker/hotspot/peek.h"

#include <sys/param.h>

enum {
	IINC = 132,
	TABLESWITCH = 170,
	INVOKEVIRTUAL = 182,
	INVOKESTATIC = 184,
	WIDE = 196,
	/* A smaller value is an index into a table of virtual methods. */
	LEAST_ADDRESS = 1 << 20,
};

/* By opcode, sixteen to a string, with HotSpot's own from 203 on. One that stands for several
 * bytecodes has the length of the first, since the others stay in place. A switch, s, has a table.
 * A call is c, or C if it has five bytes. */
static const char lengths[16][17] = {
	"1111111111111111", "2323322222111111", "1111111111111111", "1111112222211111",
	"1111111111111111", "1111111111111111", "1111111111111111", "1111111111111111",
	"1111311111111111", "1111111113333333", "3333333332ss1111", "113333cccCC32311",
	"3311443355133333", "3333333333331111", "222css231c331211", "1111111111111111",
};

static int64_t read_operand(struct guard *guard, uintptr_t at)
{
	return (int32_t)__builtin_bswap32(peek_u32(guard, at));
}

static int64_t length_at(struct guard *guard, uintptr_t code, int bci, uint8_t opcode)
{
	char length = lengths[opcode >> 4][opcode & 15];
	int table = (bci + 4) & ~3;

	if (opcode == WIDE)
		return peek_u8(guard, code + bci + 1) == IINC ? 6 : 4;
	if (length != 's')
		return length == 'c' ? 3 : length == 'C' ? 5 : length - '0';

	int64_t second = read_operand(guard, code + table + 4);

	return table - bci + 8 +
	       (opcode == TABLESWITCH ? 4 * (read_operand(guard, code + table + 8) - second + 2)
				      : 8 * second);
}

/* The operand has been rewritten to an index into the constant pool's cache. */
static uintptr_t callee_of(struct guard *guard, uintptr_t constant_part, uint8_t opcode,
			   uint16_t index)
{
	if (opcode < INVOKEVIRTUAL || opcode > INVOKESTATIC || !hotspot.calls.entry_size)
		return 0;

	uintptr_t cache =
		peek(guard, peek(guard, constant_part + hotspot.method.pool) + hotspot.calls.cache);
	uintptr_t first =
		(hotspot.calls.array < 0 ? cache : peek(guard, cache + hotspot.calls.array)) +
		hotspot.calls.first_entry;
	uintptr_t callee = peek(guard, first + (uintptr_t)index * hotspot.calls.entry_size +
					       (opcode == INVOKEVIRTUAL ? hotspot.calls.final_method
									: hotspot.calls.method));

	return callee < LEAST_ADDRESS ? 0 : callee;
}

bool bytecodes_next_invoke(struct guard *guard, uintptr_t method, int *bci, struct invoke *invoke)
{
	uintptr_t constant_part = peek(guard, method + hotspot.method.constant_part);
	uintptr_t code = constant_part + hotspot.method.bytecodes;
	int size = peek_u16(guard, constant_part + hotspot.method.code_size);

	while (*bci < size) {
		int at = *bci;
		uint8_t opcode = peek_u8(guard, code + at);

		*bci += (int)MIN(MAX(length_at(guard, code, at, opcode), 1), size);
		if ((lengths[opcode >> 4][opcode & 15] | 0x20) != 'c')
			continue;
		*invoke = (struct invoke){ at, callee_of(guard, constant_part, opcode,
							 peek_u16(guard, code + at + 1)) };
		return true;
	}
	return false;
}

/* Before JDK 9 the id has one byte. Zero is none. */
bool bytecodes_is_intrinsic(struct guard *guard, uintptr_t method)
{
	uintptr_t id = method + hotspot.calls.intrinsic_id;

	return hotspot.version > 8 ? peek_u16(guard, id) : peek_u8(guard, id);
}
