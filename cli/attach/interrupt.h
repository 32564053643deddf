/* interrupt.h - Ctrl-C during an attach, which blocks signals so as to clean up. */
#pragma once

#include <signal.h>
#include <stdbool.h>

static inline bool interrupt_is_pending(void)
{
	sigset_t pending;

	sigpending(&pending);
	return sigismember(&pending, SIGINT) || sigismember(&pending, SIGTERM);
}
