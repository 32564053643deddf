/* lifetime.h - ties the engine to its host's start, forks and exit. Context: a host thread. */
#pragma once

#include "agent/engine/engine.h"

/* This process's engine, which the first call makes. NULL when out of memory. */
struct engine *lifetime_engine(void);

/* At the host's exit: ends the recordings, and waits a while for their outputs. It takes no lock.
 */
void lifetime_end(void);

/* Whether the children of a fork get an engine, and the recording of SIGWALK_OPTIONS, without
 * asking. Off until called. */
void lifetime_follow_forks(bool follow);

/* Ends our threads, as an exit would, if the host has only the calling one. If that is true, then
 * lifetime_resume must follow: the recordings go on. Neither changes errno. */
bool lifetime_pause(void);
void lifetime_resume(void);
/* As lifetime_pause, but for good, and with a line in the log. */
bool lifetime_leave(const char *reason);
