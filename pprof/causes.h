/* causes.h - the labels by which a wall sample says what held its thread up. Context: thread. */
#pragma once

#include <stdint.h>

#define LABEL_WAITS_FOR "waits_for"
#define LABEL_AWAITED "awaited_class" /* of the lock, semaphore, future or the like */
#define LABEL_DEADLOCK "deadlock_cycle"

/* What begins the root of a holder's stack. The thread's name and a bracket follow. */
#define HELD_BY "[held by "

enum cause {
	CAUSE_RUNNING,
	CAUSE_RUNNABLE,
	CAUSE_PAUSED,
	CAUSE_LOCK,
	CAUSE_WAITING,
	CAUSE_THROTTLED, /* a kind of runnable */
	CAUSE_COUNT,
};

extern const struct cause_info {
	const char *name;
	const char *waits_for; /* that label's value; NULL if there is no such label */
	const char *marker;    /* the leaf that blame adds, or NULL */
} cause_table[CAUSE_COUNT];

struct profile;

enum cause cause_of(const struct profile *profile, uint32_t sample);
