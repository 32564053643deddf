/* arch.h - the processor, for portable code: only files under arch/ name a register. */
#pragma once

#if defined(__x86_64__)
#include "arch/x86_64/dwarf.h"
#include "arch/x86_64/interrupted.h"
#include "arch/x86_64/layout.h"
#include "arch/x86_64/load.h"
#include "arch/x86_64/registers.h"
#include "arch/x86_64/relocation.h"
#else
#error "sigwalk runs on x86-64"
#endif
