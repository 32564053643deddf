/* handler.h - the signal handler, and its place in front of the host's. */
#pragma once

#include "platform/os/libc.h"
#include "sampler/shared.h"

#include <signal.h>

/* For each signal that we took, what the host thinks is installed. NULL for the others. */
extern struct host_actions {
	const struct sigaction *_Atomic current[NSIG];
	/* What it had before it first put a handler in front of ours behind our back. That one may
	 * pass signals on to ours, meaning them for this. */
	const struct sigaction *_Atomic displaced[NSIG];
} handler_of_host;

/* Context: signal. Stays installed, because ticks can outlive stop. */
void sampler_on_signal(int signo, siginfo_t *info, void *context);

/* Context: signal, or a thread announcing itself. Makes `thread` the caller's slot. */
void handler_bind(struct thread *thread);

/* Context: signal. Whether a timer of ours sent it. */
bool handler_is_tick(const siginfo_t *info);

/* Context: thread. Puts our handler in front of whatever the host has installed, unless it is
 * there. Returns 1 if the host had replaced ours with a handler, else 0, or -errno. */
int handler_install(int signo);
/* Context: a host thread. The same, if a library in the host wants to wrap signal handlers. */
void handler_install_if_wrapped(int signo);

/* Context: thread. The signal that reaches a thread with this mask: `signal`, or one that the C
 * library lets nobody block. Thread pools often block all, so as to leave them to one thread. */
int handler_signal_past(uint64_t blocked_signals, int signal);
/* Context: thread. Takes that other signal, beside the usual one. False if it cannot be had. */
bool handler_install_unblockable(int usual);

/* Context: wherever the host may call sigaction and sigaltstack, for these two. */

/* As sigaction, but the host sees and changes only its own action, and ours stays. */
int handler_sigaction(int signo, const struct sigaction *action, struct sigaction *old);
/* Before the host gives a thread this alternate stack. */
void handler_note_alternate_stack(const stack_t *stack);
