/* blame.h - lets the stack of a thread that is held up go on into what holds it up.
 * Context: thread. */
#pragma once

#include "pprof/model.h"

/* The comment of a profile that has been through blame_apply. */
#define BLAME_COMMENT "blame"

/* Changes the profile, which must have no limit. Doing so again does nothing. False when out of
 * memory, after which it can only be freed. */
bool blame_apply(struct profile *profile);

/* Adds the threads and locks of each deadlock, in words and with a NUL. */
void blame_find_deadlocks(const struct profile *profile, struct intern *texts);
