/* plt.h - names the stubs through which a module calls others. They have no symbols. */
#pragma once

#include "walker/native/elf_file.h"

/* Context: the consumer. Gives the symbol that the stub at `offset` leads to. */
bool plt_target(const struct elf_file *file, uint32_t offset, char *name, size_t size);
/* One FDE covers all the stubs, so there it does not mark out a function. */
bool plt_holds(const struct elf_file *file, uint32_t offset);
