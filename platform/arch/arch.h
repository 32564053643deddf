/* arch.h - the processor, for portable code: only files under arch/ name a register. */
#pragma once

#define ARCH_QUOTED(path) #path
#if defined(__x86_64__)
#define ARCH_HEADER(name) ARCH_QUOTED(platform/arch/x86_64/name) /* NOLINT */
#elif defined(__aarch64__)
#define ARCH_HEADER(name) ARCH_QUOTED(platform/arch/aarch64/name) /* NOLINT */
#else
#error "sigwalk runs on x86-64 and AArch64"
#endif

#include ARCH_HEADER(cycles.h)
#include ARCH_HEADER(dwarf.h)
#include ARCH_HEADER(interrupted.h)
#include ARCH_HEADER(layout.h)
#include ARCH_HEADER(load.h)
#include ARCH_HEADER(relocation.h)

#include "platform/arch/frame.h"
