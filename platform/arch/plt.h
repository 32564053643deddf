/* plt.h - decodes the stubs through which an object calls others. Context: any. */
#pragma once

#include <elf.h>
#include <stdint.h>

enum {
	PLT_WINDOW = 40 /* bytes */
};

/* From where in its section to read code, for the stub that holds the byte at `within`. */
uint64_t plt_window_start(const Elf64_Shdr *section, uint64_t within);

/* The slot that the stub which holds `address` jumps through, or zero. `code` is from `start`. All
 * three are link addresses. */
uint64_t plt_slot(const Elf64_Shdr *section, const uint8_t code[PLT_WINDOW], uint64_t start,
		  uint64_t address);
