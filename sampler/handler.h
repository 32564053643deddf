/* handler.h - the signal handler, and its place in front of the host's. */
#pragma once

#include "os/libc.h"
#include "sampler/shared.h"

#include <signal.h>

enum {
	/* In place of a timer's id, marks the signals that the wall thread sends. */
	WALL_TIMER_ID = -1,
};

/* What the host had installed for each signal that we took; NULL if it had no handler. */
extern const struct sigaction *_Atomic handler_of_host[NSIG];

/* Context: signal. Stays installed, because ticks can outlive stop. */
void sampler_on_signal(int signo, siginfo_t *info, void *context);

/* Context: signal, or a thread announcing itself. Makes `thread` the caller's slot. */
void handler_bind(struct thread *thread);

/* Context: thread, one at a time. Puts our handler in front of whatever the host has installed,
 * unless it is there. Returns 1 if that was a handler, else 0, or -errno. */
int handler_install(int signo);

/* Context: as above. Puts it in front of glibc's handler too. False if there is none. */
bool handler_install_unblockable(void);
