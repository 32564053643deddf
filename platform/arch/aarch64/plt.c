#include "platform/arch/plt.h"

#include "platform/arch/aarch64/decode.h"

#include <string.h>

enum {
	/* bti; adrp; ldr; add; autia1716; br. Most have neither the first nor the fifth. */
	LONGEST_STUB = 6 * A64_SIZE,
	WORDS = PLT_WINDOW / A64_SIZE,
};

uint64_t plt_window_start(const Elf64_Shdr *section, uint64_t within)
{
	(void)section;
	within -= within % A64_SIZE;
	return within < LONGEST_STUB ? 0 : within + A64_SIZE - LONGEST_STUB;
}

uint64_t plt_slot(const Elf64_Shdr *section, const uint8_t code[PLT_WINDOW], uint64_t start,
		  uint64_t address)
{
	uint32_t words[WORDS];
	size_t first = (address - start) / A64_SIZE;
	struct a64_access load;
	uintptr_t page;

	(void)section;
	memcpy(words, code, sizeof(words));
	while (first > 0 && a64_branch_of(words[first - 1]).kind != FLOW_JUMP)
		first--;
	for (size_t i = first; i + 1 < WORDS; i++)
		if (a64_forms_address(words[i], start + i * A64_SIZE, &page) &&
		    a64_access_of(words[i + 1], &load))
			return page + (uint64_t)load.offset;
	return 0;
}
