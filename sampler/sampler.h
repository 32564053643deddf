/* sampler.h - interrupts threads and puts their stacks into the rings. */
#pragma once

#include "platform/base/error.h"
#include "platform/base/map.h"
#include "platform/base/sampling.h"
#include "platform/os/task_files.h"
#include "platform/os/thread.h"
#include "platform/os/throttling.h"
#include "ringbuf/ringbuf.h"
#include "sampler/sample.h"
#include "walker/trace.h"

#include <pthread.h>
#include <stdatomic.h>
#include <sys/types.h>
#include <ucontext.h>

/* The wall thread looks at lasting spans first: each of those matters by itself. */
enum span_age {
	SPAN_LASTING,
	SPAN_YOUNG,
	SPAN_AGES,
};

enum {
	WALL_CARRIERS = 256
};

struct sampler_config {
	uint64_t cpu_interval_ns, wall_interval_ns; /* zero: off */
	enum engine_kind engine;
	int signal;
	unsigned depth;
	/* NULL: walk_interrupted. */
	void (*walk)(const ucontext_t *context, unsigned depth, struct trace *trace);
};

/* A zeroed one is off. Each part belongs to the file of its name. */
struct sampler {
	struct sampler_config config; /* with the engine in use */
	uint64_t process_cpu_ns, rest_until_ns;
	bool told_of_host_handler;

	struct thread_table {
		pthread_mutex_t lock;
		struct map by_tid;
		struct thread *free;
		size_t alive, timers, timers_allowed;
		uint64_t timers_counted_ns;
	} threads;

	struct tracking {
		uint64_t found_at_ns, counted_at_ns, next_listing_ns;
		/* CPU time less samples and losses. Ticks run ahead as often as behind. */
		int64_t unsampled_ns, unsampled_at_listing_ns, taken_ns;
		bool found, told_of_timers;
		uint32_t next_donor; /* a slot: in this listing, none before it has a timer to spare
				      */
		bool announced;	     /* under the table's lock */
	} tracking;

	struct perf {
		bool is_started, kernel_allowed;
		int keeper; /* while one event exists, others open quickly */
		size_t events, max_events, kernel_rings;
	} perf;

	struct kernel {
		bool is_wanted, is_refused;
		unsigned cpus;
		uint64_t period_end_ns;
	} kernel;

	struct wall {
		struct stoppable thread;
		struct thread_list *java_threads;
		struct holds *_Atomic holds;
		struct task_files files;
		struct throttling_watch throttling;
		uint32_t carriers[WALL_CARRIERS], carrier_count; /* their slots */
		uint64_t lateness_ns;				 /* of this round */
		uint64_t (*poll)(void *context);		 /* see wall_set_poll */
		void *poll_context;
		size_t next_slot;
		uint32_t next_watched[SPAN_AGES]; /* of the slots that hold spans */
		uint64_t watched_round;
		uint64_t neighbour_round; /* when the thread before next_slot had its previous visit
					   */
	} wall;
};

/* Context: any thread. Makes it the one that threads announce themselves to. */
void sampler_use(struct sampler *sampler);
/* Context: the child of a fork. Leaves none in use, and sampling off. */
void sampler_abandon(void);

/* Context: any thread, for these two. */
bool sampler_is_on(void);
/* How many are being followed. */
unsigned sampler_threads(struct sampler *sampler);
/* Has the rings read now. */
void sampler_wake_consumer(void);

/* Context: the consumer, down to sampler_wall_serial. */

/* A ring for each CPU, of the size that samples need. NULL when out of memory. */
struct ringbuf *sampler_create_rings(void);
/* Before sampling first starts. Samples that do not fit are counted with ringbuf_lose: their
 * `amount` under tag `event`, and their `count` under EVENT_COUNT + event. */
void sampler_write_to(struct ringbuf *rings);

/* Starts, changes or stops sampling. On failure the earlier configuration stands. */
int sampler_configure(struct sampler *sampler, const struct sampler_config *config,
		      struct error *error);

/* Call after each drain. Finds new threads and forgets those that ended before the previous call.
 * Returns how soon it wants the next call. */
uint64_t sampler_maintain(struct sampler *sampler);

/* The name given to sampler_thread_started, else the kernel's. False if there is neither. */
bool sampler_thread_name(struct sampler *sampler, pid_t tid, char *name, size_t size);

/* CPU time since the last call that no sample or counted loss covers. What is taken while ticks lag
 * is made up for only later, so unless it is to take `all` it leaves as much as they may lag. */
uint64_t sampler_take_unsampled_ns(struct sampler *sampler, bool all);

/* Gives up on the time that late ticks are yet to bring, as from a long system call that is still
 * under way. That time is then unsampled. */
void sampler_write_off_overdue(struct sampler *sampler);

/* The serial of the thread's latest wall sample, the only one that can still gain time. */
uint32_t sampler_wall_serial(struct sampler *sampler, pid_t tid);

/* Context: the thread in question, at any time, sampling or not. A host that announces its threads
 * gets even the shortest of them sampled. `routine` is the same for threads that start alike.
 * Either may be NULL. */
void sampler_thread_started(const char *name, const void *routine);
void sampler_thread_ending(void);

/* Context: a Java thread, after sampler_configure. Records the caller's stack under the event,
 * count and amount in `header`, with its `label_words` of `labels` and the spans of a slot, which
 * may be NULL. False if counted as lost. */
struct slot;
bool sampler_record_caller(struct sample_header header, const uint64_t *labels,
			   struct slot *with_spans);
