/* transfer.h - the system calls that move bytes, and that a stop leaves part done.
 * Context: the helper. */
#pragma once

#include "platform/arch/traced.h"

/* Whether it receives, and ends only once it has all that it asked for. */
bool transfer_waits_for_all(const struct traced_call *call);

/* A call for the next piece of one that has moved `moved` bytes. False if it is no such call, has
 * moved nothing, or is whole. */
bool transfer_rest(pid_t tid, const struct traced_call *call, long moved, struct traced_call *rest);
size_t transfer_size_of(const struct traced_call *rest);
