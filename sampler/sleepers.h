/* sleepers.h - takes the stack of a blocked thread from outside. Context: the wall thread, not
 * holding the table's lock. */
#pragma once

#include "sampler/sample.h"
#include "walker/hotspot/thread_list.h"

enum sleepers_result {
	SLEEPERS_GONE,
	SLEEPERS_RUNNING,
	SLEEPERS_WOKE,	 /* recorded; it was asleep, but may not be now */
	SLEEPERS_ASLEEP, /* recorded; it stays so while its CPU clock stands at `*cpu_ns` */
};

/* `header` is the sample's, in case the thread is asleep. `*cpu_ns` is its clock just now. */
enum sleepers_result sleepers_sample(struct thread_list *java_threads, struct sample_header header,
				     uint64_t *cpu_ns);
