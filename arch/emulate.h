/* emulate.h - the processor's instruction emulator, for portable code. */
#pragma once

#if defined(__x86_64__)
#include "arch/x86_64/code.h"
#include "arch/x86_64/emulate.h"
#endif
