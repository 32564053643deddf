/* thread_names.h - the name to put on a sample. Context: the consumer. */
#pragma once

#include "consumer/stack.h"
#include "sampler/sampler.h"
#include "walker/hotspot/thread_list.h"

/* Zeroed but for its sampler, it knows none. */
struct thread_names {
	struct sampler *sampler;
	struct map kept; /* by tid */
	uint64_t expired_at_ns, looking_ns;
	struct thread_list java_threads;
	struct writer converted;
	char given[3 * TRACE_NAME_MAX + 1]; /* a Latin-1 byte may become three */
};

/* The Java name that the walk read, else the last that one did, else the one that it has now,
 * else what the sampler knows. Valid until the next call. */
const char *thread_names_of(struct thread_names *names, pid_t tid, const struct stack *stack);

/* Call it often: the kernel reuses thread ids, so names are kept for a short time only. */
void thread_names_expire(struct thread_names *names, uint64_t now_ns);
