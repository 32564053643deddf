#include "platform/arch/compared.h"

#define IS_ADRP(word) (((word)&0x9f000000) == 0x90000000)
#define IS_LOAD(word) (((word)&0xffc00000) == 0xf9400000)
#define IS_COMPARE(word) (((word)&0xffe0fc1f) == 0xeb00001f)
#define REGISTER_AT(word, bit) ((word) >> (bit)&31)

/* What an adrp leaves in its register. */
static uintptr_t page_of(const uint32_t *adrp)
{
	int64_t pages = (int32_t)(*adrp << 8) >> 13;

	return ((uintptr_t)adrp & ~(uintptr_t)0xfff) +
	       (uintptr_t)((pages * 4 + (*adrp >> 29 & 3)) * 4096);
}

static bool is_compared(const uint32_t *load, const uint32_t *end)
{
	for (const uint32_t *at = load + 1; at < end && at <= load + COMPARED_WITHIN; at++)
		if (IS_COMPARE(*at) && (REGISTER_AT(*at, 5) == REGISTER_AT(*load, 0) ||
					REGISTER_AT(*at, 16) == REGISTER_AT(*load, 0)))
			return true;
	return false;
}

void compared_words(const uint8_t *code, size_t size, uintptr_t first, uintptr_t last,
		    void (*found)(uintptr_t word, void *context), void *context)
{
	const uint32_t *end = (const uint32_t *)code + size / sizeof(*end);
	uintptr_t pages[32] = { 0 };

	for (const uint32_t *at = (const uint32_t *)code; at < end; at++) {
		if (IS_ADRP(*at))
			pages[REGISTER_AT(*at, 0)] = page_of(at);

		uintptr_t word = pages[REGISTER_AT(*at, 5)] + (*at >> 10 & 0xfff) * sizeof(word);

		if (IS_LOAD(*at) && word - first <= last - first && is_compared(at, end))
			found(word, context);
	}
}
