/* guard_trap.h - what guard.c and guard.sig.c share. */
#pragma once

#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>

extern _Atomic bool guard_trapping;
/* The handlers that were there before: SIGSEGV's, then SIGBUS's. */
extern struct sigaction guard_chained[2];

void guard_on_fault(int signo, siginfo_t *info, void *context);
