/* following.h - keeps our threads' credentials equal to the host's.
 *
 * The C library changes the ids of only the threads that it knows, and no thread can change
 * another's capabilities. So each of ours takes on the newest whenever it waits. */
#pragma once

#include "platform/os/credentials.h"

#include <stdatomic.h>

struct own_thread;

/* A zeroed one has nothing to follow. */
struct following {
	/* No thread is still reading one when it is used again. */
	struct credentials versions[4];
	atomic_uint claimed, newest;
	int wake_event; /* plus one */
};

/* Context: a host thread. Has our threads take on its credentials, and waits a while for that. */
void following_lead(uint64_t timeout_ns);

/* Context: any thread; for the host's it does nothing. `self` may be NULL. */
void following_catch_up(struct own_thread *self);

/* Context: our own table. An eventfd for an edge-triggered wait, which ends when it is time to
 * catch up. Negative on failure. */
int following_wake_event(void);

/* Context: the base thread. Catches up, and wakes those that wait for descriptors. */
void following_relay(void);
/* Context: the base thread. Follows what the first thread has dropped by bare system calls. */
void following_watch(void);
