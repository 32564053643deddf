/* hooks.h - the few calls of the host's that come to us on their way to the C library. Each file
 * says why. */
#pragma once

#include "platform/os/imports.h"

extern const struct import signal_hooks[], thread_hooks[], privilege_hooks[], fork_hooks[],
	exit_hooks[];
