#include "platform/arch/plt.h"

#include <string.h>

enum {
	JUMP_BYTES = 6
};

static size_t stub_size(const Elf64_Shdr *section)
{
	return section->sh_entsize == 8 ? 8 : 16;
}

uint64_t plt_window_start(const Elf64_Shdr *section, uint64_t within)
{
	return within - within % stub_size(section);
}

/* A stub is `jmp *slot(%rip)`, perhaps after an endbr64. */
uint64_t plt_slot(const Elf64_Shdr *section, const uint8_t code[PLT_WINDOW], uint64_t start,
		  uint64_t address)
{
	int32_t distance;
	const uint8_t *jump = memmem(code, stub_size(section) - sizeof(distance), "\xff\x25", 2);

	(void)address;
	if (!jump)
		return 0;
	memcpy(&distance, jump + 2, sizeof(distance));
	return start + (uint64_t)(jump - code + JUMP_BYTES + distance);
}
