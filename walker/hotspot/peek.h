/* peek.h - guarded reads of the VM's structures. Context: signal.
 *
 * What cannot be read is zero, which no check accepts, so a chain of reads is checked once. */
#pragma once

#include "platform/arch/guard.h"

static inline uintptr_t peek(struct guard *guard, uintptr_t address)
{
	return guard_read(guard, address).value;
}

/* From the aligned word that holds it, so that the next page is never touched. */
static inline uint32_t peek_u32(struct guard *guard, uintptr_t address)
{
	return (uint32_t)(peek(guard, address & ~(uintptr_t)7) >> 8 * (address & 7));
}

static inline uint16_t peek_u16(struct guard *guard, uintptr_t address)
{
	return (uint16_t)peek_u32(guard, address);
}

static inline uint8_t peek_u8(struct guard *guard, uintptr_t address)
{
	return (uint8_t)peek_u32(guard, address);
}

static inline uintptr_t peek_slot(struct guard *guard, uintptr_t fp, int slot)
{
	return peek(guard, fp + slot * sizeof(uintptr_t));
}

static inline uintptr_t peek_pc(struct guard *guard, uintptr_t fp, int slot)
{
	return arch_code_address(peek_slot(guard, fp, slot));
}

/* A stream of HotSpot's compressed integers. */
struct peek_stream {
	struct guard *guard;
	uintptr_t at;
	unsigned bias;
};

static inline uint32_t peek_varint(struct peek_stream *stream)
{
	uint32_t sum = 0;

	for (unsigned i = 0; i < 5; i++) {
		uint32_t byte = peek_u8(stream->guard, stream->at++);

		sum += (byte - stream->bias) << 6 * i;
		if (byte < 192)
			break;
	}
	return sum;
}
