/* toolchain.h - what the portable tests need to know of this processor's tools and kernel. */
#pragma once

#define ARCH_PROTECTED_LINKING "-fcf-protection -Wl,-z,ibtplt"
#define ARCH_VDSO_SYMBOL "__vdso_time"
#define ARCH_VDSO_NAME "time"
