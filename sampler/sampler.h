/* sampler.h - interrupts threads and puts their stacks into the rings. */
#pragma once

#include "base/error.h"
#include "base/sampling.h"
#include "ringbuf/ringbuf.h"
#include "sampler/sample.h"
#include "walker/trace.h"

#include <sys/types.h>
#include <ucontext.h>

struct sampler_config {
	uint64_t cpu_interval_ns, wall_interval_ns; /* zero: off */
	enum engine_kind engine;
	int signal;
	unsigned depth;
	/* NULL: walk_interrupted. */
	void (*walk)(const ucontext_t *context, unsigned depth, struct trace *trace);
};

/* Context: thread, one at a time (the consumer's lock), down to sampler_forked. */

/* Starts, changes or stops sampling. On failure the earlier configuration stands. Samples that do
 * not fit are counted with ringbuf_lose: their `amount` under tag `event`, and their `count` under
 * EVENT_COUNT + event. `rings` is the same at every call and is never freed. */
int sampler_configure(struct ringbuf *rings, const struct sampler_config *config,
		      struct error *error);

/* Call after each drain. Finds new threads and forgets those that ended before the previous call.
 * Returns how soon it wants the next call. */
uint64_t sampler_maintain(void);

/* The name given to sampler_thread_started, else the kernel's. False if there is neither. */
bool sampler_thread_name(pid_t tid, char *name, size_t size);

/* CPU time since the last call that no sample or counted loss covers. Call it seldom: what is
 * taken while ticks lag is made up for only later. */
uint64_t sampler_take_unsampled_ns(void);

/* The serial of the thread's latest wall sample, the only one that can still gain time. */
uint32_t sampler_wall_serial(pid_t tid);

struct sampler_status {
	enum engine_kind engine; /* the one in use */
	unsigned threads;
};

struct sampler_status sampler_status(void);

/* In the child of a fork: forgets the parent's threads and timers, leaving sampling off. */
void sampler_forked(void);

/* Context: the thread in question, at any time, sampling or not. A host that announces its threads
 * gets even the shortest of them sampled. */
void sampler_thread_started(const char *name);
void sampler_thread_ending(void);

/* Context: a Java thread, after sampler_configure. Records the caller's stack under the event,
 * count and amount in `header`, with its `label_words` of `labels`. False if counted as lost. */
bool sampler_record_caller(struct sample_header header, const uint64_t *labels);
