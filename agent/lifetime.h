/* lifetime.h - ties the engine to its host's start, forks and exit. Context: a host thread. */
#pragma once

#include "agent/engine/engine.h"

/* Context: the constructor. */
void lifetime_prepare(void);

/* This process's engine, which the first call makes. NULL when out of memory. */
struct engine *lifetime_engine(void);

/* Gives it the keeper that this host and these options, which may be NULL, need and can have. A
 * host with one thread keeps its fast paths, unless the network is used. False with no engine. */
bool lifetime_equip(const struct options *options);
/* The host has started a thread, so its allocator is safe for them. */
void lifetime_note_thread(void);
/* The caller has a new descriptor table, and we must not keep the old one open. */
void lifetime_follow_table(void);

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
/* As lifetime_pause, but for good, and with a line in the log unless `reason` is NULL. */
bool lifetime_leave(const char *reason);

/* The host could not start a task. Our threads leave this process, and those that it shares a fork
 * with. True if it should try again; `tries` counts how often it has. */
bool lifetime_give_way(unsigned tries);
