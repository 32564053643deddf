/* layout.h - the sizes and frame layouts of x86-64. */
#pragma once

#define ARCH_NAME "x86_64"
#define ARCH_VDSO_CLOCK "__vdso_clock_gettime"

enum {
	ARCH_PAGE = 4096, /* the smallest */
	ARCH_CACHE_LINE = 64,
	ARCH_USER_ADDRESS_BITS = 56,
	ARCH_STACK_ALIGNMENT = 16,
	ARCH_CALL_SIZE = 5,
	ARCH_CALL_PUSHES = 8, /* bytes */
	ARCH_WALKS_OPENJ9 = 1,
};

/* Where a frame keeps its caller's pc and frame pointer, in words. */
enum {
	/* From the caller's sp. */
	SLOT_PUSHED_PC = -1,
	SLOT_PUSHED_FP = -2,
	/* From the frame's own frame pointer. */
	SLOT_RETURN_PC = 1,
	SLOT_LINK = 0,
	SLOT_FRAME_TOP = 2,
};

/* How code sets up such a frame: push rbp, and mov rbp, rsp in either of its encodings. */
#define ARCH_FRAME_PROLOGUES                                                                       \
	{ "\x55\x48\x89\xe5", 4 },                                                                 \
	{                                                                                          \
		"\x55\x48\x8b\xec", 4                                                              \
	}

/* Slots of HotSpot's interpreted frames and entry frames, in words from their frame pointer. */
enum {
	SLOT_SENDER_SP = -1,
	SLOT_LAST_SP = -2,
	SLOT_METHOD = -3,
	SLOT_CALL_WRAPPER = -6,
	SLOT_LOCALS = -7,
	SLOT_BCP = -8,
	SLOT_BCP_OF_JDK_8 = -7,
};

/* Generational ZGC. A reference has one bit set for its colour, once these are flipped. */
enum {
	ZGC_INVERTED_BITS = 0
};

static inline int zgc_address_shift(int color_bit)
{
	return color_bit + 1;
}
