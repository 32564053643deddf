/* layout.h - the sizes and frame layouts of AArch64. */
#pragma once

#define ARCH_NAME "aarch64"
#define ARCH_VDSO_CLOCK "__kernel_clock_gettime"

enum {
	ARCH_PAGE = 4096, /* the smallest */
	ARCH_CACHE_LINE = 64,
	ARCH_USER_ADDRESS_BITS = 52,
	ARCH_STACK_ALIGNMENT = 16,
	ARCH_CALL_SIZE = 4,
	ARCH_CALL_PUSHES = 0, /* bytes */
	ARCH_WALKS_OPENJ9 = 0,
};

/* Where a frame keeps its caller's pc and frame pointer, in words. */
enum {
	/* From the caller's sp, in HotSpot's frames. */
	SLOT_PUSHED_PC = -1,
	SLOT_PUSHED_FP = -2,
	/* From the frame's own frame pointer. */
	SLOT_RETURN_PC = 1,
	SLOT_LINK = 0,
	SLOT_FRAME_TOP = 2,
};

/* How code sets up such a frame: stp x29, x30, [sp, #-16]!; mov x29, sp. */
#define ARCH_FRAME_PROLOGUES                                                                       \
	{                                                                                          \
		"\xfd\x7b\xbf\xa9\xfd\x03\x00\x91", 8                                              \
	}

/* Slots of HotSpot's interpreted frames and entry frames, in words from their frame pointer. */
enum {
	SLOT_SENDER_SP = -1,
	SLOT_LAST_SP = -2,
	SLOT_METHOD = -3,
	SLOT_CALL_WRAPPER = -8,
	SLOT_LOCALS = -8,
	SLOT_BCP = -9,
	SLOT_BCP_OF_JDK_8 = -7,
};

/* Generational ZGC. A reference has one bit set for its colour, once these are flipped. */
enum {
	ZGC_INVERTED_BITS = 0xf000
};

static inline int zgc_address_shift(int color_bit)
{
	(void)color_bit;
	return 16;
}
