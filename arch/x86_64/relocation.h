/* relocation.h - how the loader binds a call to another object. */
#pragma once

#include <elf.h>
#include <stdbool.h>

static inline bool arch_relocation_is_import(unsigned type)
{
	return type == R_X86_64_JUMP_SLOT || type == R_X86_64_GLOB_DAT;
}
