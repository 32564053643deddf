/* relocation.h - how the loader binds a call to another object. */
#pragma once

#include <elf.h>
#include <stdbool.h>
#include <sys/auxv.h>

enum {
	ARCH_RELATIVE_RELOCATION = R_AARCH64_RELATIVE,
	ARCH_CALL_RELOCATION = R_AARCH64_JUMP_SLOT,
	ARCH_POINTER_RELOCATION = R_AARCH64_ABS64,
	ARCH_HAS_MAPPING_SYMBOLS = true,
};

static inline bool arch_relocation_is_import(unsigned type)
{
	return type == R_AARCH64_JUMP_SLOT || type == R_AARCH64_GLOB_DAT;
}

/* Asks an indirect function's resolver for its choice, as the loader does. */
static inline void *arch_resolve_function(void *resolver)
{
	return ((void *(*)(unsigned long, const void *))resolver)(getauxval(AT_HWCAP), NULL);
}
