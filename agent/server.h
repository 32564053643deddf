/* server.h - the thread that admits clients to the control channel. Context: thread. */
#pragma once

#include "base/error.h"

#include <stdint.h>

/* Later calls do nothing. */
int server_start(struct error *error);

/* At exit: admits no more, and lets those in finish until a CLOCK_MONOTONIC deadline. */
void server_close(uint64_t deadline_ns);

/* In the child of a fork: closes the parent's sockets. */
void server_forked(void);
