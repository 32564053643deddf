/* account.h - divides the duration of a span by what its threads were doing. Context: thread. */
#pragma once

#include "pprof/causes.h"
#include "pprof/model.h"

/* Those of an account. Throttling is a part of the runnable time. */
#define ACCOUNT_PARTS CAUSE_THROTTLED

/* What the profiles of one event say of a span. */
struct tally_of_event {
	int64_t sampled_ns[CAUSE_COUNT];
	int64_t pauses_ns;	  /* for which its process was paused meanwhile */
	int64_t recorded_from_ns; /* the start of the earliest; zero if there is none */
	int64_t period_ns;
};

/* Starts zeroed. */
struct tally {
	struct tally_of_event wall, cpu;
};

/* Adds a profile's samples to the tallies of their spans, and of the spans around those. `numbers`
 * gives the place in `tallies` of each of its spans, or is NULL for their own numbers. False when
 * out of memory. */
bool account_tally(const struct profile *profile, const uint32_t *numbers, struct tally *tallies);

/* The parts and the unknown time add up to the duration. */
struct account {
	int64_t parts_ns[CAUSE_COUNT], unknown_ns;
};

struct account account_of(const struct tally *tally, const struct marked_span *span);

void account_add(struct account *sum, const struct account *account);

/* The name of its largest part, or "unknown". */
const char *account_main_cause(const struct account *account);
