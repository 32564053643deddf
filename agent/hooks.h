/* hooks.h - the few calls of the host's that come to us on their way to the C library. Each file
 * says why. Context: the constructor. */
#pragma once

void hooks_take_signal_calls(void);
void hooks_take_thread_creation(void);
void hooks_take_privilege_calls(void);
