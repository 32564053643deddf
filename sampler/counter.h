/* counter.h - samples one of perf's events, with no signal.
 *
 * A signal raised by a context switch or a tracepoint would cut a sleep short, and its handler
 * might raise the next. So the kernel copies the registers and the top of the stack into a ring for
 * each CPU, and a thread of ours walks the copies. Context: the consumer. */
#pragma once

#include "platform/arch/guard.h"
#include "platform/base/error.h"
#include "platform/base/sampling.h"
#include "platform/os/perf_event.h"
#include "platform/os/thread.h"

#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>

/* A zeroed one is off. */
struct counter {
	enum event event;
	uint64_t interval;

	/* One for each thread and CPU. New threads inherit their creator's. */
	int *fds;
	size_t fd_count, fd_capacity;

	/* By CPU. An event of our own holds each ring, since any thread of the host may end. */
	struct pollfd *holders;
	struct perf_event_mmap_page **rings;
	size_t cpus;

	struct joinable thread;
	atomic_bool has_thread;

	pthread_mutex_t lock; /* for the rest */
	uint64_t accounted;   /* events, in samples and losses */
	struct guard_copies copies;
	uint64_t record[UINT16_MAX / sizeof(uint64_t) + 1];
};

/* Call counter_stop afterwards, on failure too. */
int counter_start(struct counter *counter, enum event event, const struct sampling *config,
		  struct error *error);
void counter_stop(struct counter *counter);

/* Context: any thread of ours. Moves what the kernel has recorded into our own rings. */
void counter_drain(struct counter *counter);

/* The whole intervals that no sample or loss covers, as each thread's last part of one. */
uint64_t counter_take_unsampled(struct counter *counter);
