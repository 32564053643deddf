/* lifetime.h - ties the engine to its host's start, forks and exit. Context: a host thread. */
#pragma once

#include "engine/engine.h"

/* This process's engine, which the first call makes. NULL when out of memory. */
struct engine *lifetime_engine(void);

/* Whether the children of a fork get an engine, and the recording of SIGWALK_OPTIONS, without
 * asking. Off until called. */
void lifetime_follow_forks(bool follow);
