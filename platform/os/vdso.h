/* vdso.h - the clock that the kernel maps into every process. It needs no system call, and no host
 * can replace it with something that locks, as some do with the C library's. */
#pragma once

#include <time.h>

typedef int vdso_clock_fn(clockid_t clock, struct timespec *now);

/* Context: thread; the result's is signal. NULL if there is none. */
vdso_clock_fn *vdso_find_clock(void);
