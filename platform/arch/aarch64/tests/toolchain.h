/* toolchain.h - what the portable tests need to know of this processor's tools and kernel. */
#pragma once

#define ARCH_PROTECTED_LINKING "-mbranch-protection=pac-ret+b-key+bti -Wl,-z,pac-plt"
#define ARCH_VDSO_SYMBOL "__kernel_clock_getres"
#define ARCH_VDSO_NAME ARCH_VDSO_SYMBOL
