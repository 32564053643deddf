/* sleepers.h - takes the stack of a blocked thread from outside. Context: a thread of ours, not
 * holding the table's lock. */
#pragma once

#include "sampler/record.h"
#include "sampler/sample.h"
#include "walker/hotspot/thread_list.h"
#include "walker/walk.h"

/* As record_begin, with the sleeper's labels and spans. `signature` names a class for the leaf
 * frame, or is NULL. */
bool sleepers_begin_record(struct record *record, struct sample_header header,
			   const char *signature, const struct sleeper *sleeper);

/* False, with nothing recorded, if the thread has run since its clock stood at `*cpu_ns`. A lock's
 * waiter that has no pc is walked from its last Java frame. */
bool sleepers_record_if_still(struct sample_header header, const char *signature,
			      const struct sleeper *sleeper, uint64_t *cpu_ns);

enum sleepers_result {
	SLEEPERS_GONE,
	SLEEPERS_RUNNING,
	SLEEPERS_WOKE,	 /* recorded; it was asleep, but may not be now */
	SLEEPERS_ASLEEP, /* recorded; it stays so while its CPU clock stands at `*cpu_ns` */
};

/* `header` is the sample's, in case the thread is asleep. `*cpu_ns` is its clock just now. */
enum sleepers_result sleepers_sample(struct thread_list *java_threads, struct sample_header header,
				     uint64_t *cpu_ns);
