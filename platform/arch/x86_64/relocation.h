/* relocation.h - how the loader binds a call to another object. */
#pragma once

#include <elf.h>
#include <stdbool.h>

enum {
	ARCH_RELATIVE_RELOCATION = R_X86_64_RELATIVE,
	ARCH_CALL_RELOCATION = R_X86_64_JUMP_SLOT,
	ARCH_POINTER_RELOCATION = R_X86_64_64,
	ARCH_HAS_MAPPING_SYMBOLS = false,
};

static inline bool arch_relocation_is_import(unsigned type)
{
	return type == R_X86_64_JUMP_SLOT || type == R_X86_64_GLOB_DAT;
}

/* Asks an indirect function's resolver for its choice, as the loader does. */
static inline void *arch_resolve_function(void *resolver)
{
	return ((void *(*)(void))resolver)();
}
