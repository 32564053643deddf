/* shared.h - the state that the handler shares with the sampler's thread-context half. */
#pragma once

#include "platform/arch/arch.h"
#include "platform/os/tasks.h"
#include "platform/os/vdso.h"
#include "sampler/run_queue.h"
#include "sampler/sampler.h"
#include "walker/hotspot/lock_owners.h"

#include <stdalign.h>
#include <stdatomic.h>

/* For values that publish nothing else: reading a stale one misplaces at most one tick. */
#define relaxed_load(object) atomic_load_explicit(&(object), memory_order_relaxed)
#define relaxed_store(object, value) atomic_store_explicit(&(object), value, memory_order_relaxed)

enum {
	MAX_THREADS = 65536,
	PERF_HINTS = 512,
	MAX_KERNEL_CPUS = 1024,
};

enum thread_life {
	THREAD_FREE,
	THREAD_ALIVE,
	THREAD_ENDING, /* it said so, but may only be leaving the JVM */
	THREAD_GONE,   /* kept for its name until its samples have been drained */
};

/* Whether the thread blocks its signal for moments too short for a listing to notice. */
enum thread_blocking {
	BLOCKING_UNSEEN,
	BLOCKING_SEEN, /* by the handler */
	BLOCKING_DEALT_WITH,
};

/* A slot is reused only once its thread is gone or has given it up. The fields that are not
 * atomic belong to whoever holds the table's lock. */
struct thread {
	/* All that a CPU tick touches. */
	alignas(ARCH_CACHE_LINE) _Atomic pid_t tid;
	_Atomic uint32_t wall_owed; /* as wall.h has it */
	/* The thread's own pointer, once it has taken a signal or announced itself. */
	void *_Atomic owner;
	_Atomic uint64_t fired, counted; /* its timer's periods, and the intervals in its samples */
	_Atomic int64_t made_up_ns;  /* added to the timer's count, for the exact clock's sake */
	_Atomic uint64_t sampled_ns; /* in all its samples and losses */
	_Atomic int timer;
	_Atomic bool perf_on, ticked, ticked_in_kernel;
	_Atomic uint8_t watchful_ticks;
	_Atomic bool is_tick_locked;  /* see cpu.h */
	_Atomic uint64_t compared_at; /* `fired`, when the exact clock was last read */

	_Atomic uint64_t written_off; /* the timer's periods up to this one get no sample */
	/* Where the first period ends: on the clock of ticks, and on the exact one. */
	_Atomic uint64_t origin_ns, exact_origin_ns;
	/* At the last comparison: the exact clock less the timer's count, and its voluntary
	 * switches. */
	_Atomic int64_t gap_ns;
	_Atomic uint32_t sleeps;
	_Atomic int64_t forgiven_ns; /* the part of that gap that stays unsampled */
	/* For siblings.h. The first is zero unless the thread announced its start. */
	_Atomic uintptr_t start_routine;
	_Atomic int64_t inherited; /* intervals, which are a part of made_up_ns */
	uint64_t armed_at_ns;	   /* on the exact clock */
	_Atomic enum thread_blocking blocking;
	struct perf_event_mmap_page *_Atomic kernel_ring;
	_Atomic int perf_number; /* outlives the event, to recognise its late ticks */

	struct thread_wall {
		uint32_t serial; /* of its latest sleep */
		bool is_asleep;	 /* in that one, for as long as its CPU clock stands at cpu_ns */
		uint64_t round, cpu_ns, owed_since_ns;
		uint64_t spans, spans_round; /* as spans_print had them, and when it last had any */
		uint64_t spans_since;	     /* the round in which those were first seen */
		/* The intervals that it has spent in spans of each age since its last visit there.
		 */
		uint32_t in_spans[SPAN_AGES];
		int timer, timer_signal;      /* the second is zero while it has none */
		_Atomic uint32_t owed_serial; /* of the stack that it owes */
		bool is_carrier, is_hidden;   /* the second as in sleepers.h */
		uintptr_t java_thread;	      /* while it is asleep, as is the next */
		struct awaited awaited;
		struct run_queue queue;
	} wall;

	_Atomic enum thread_life life;
	_Atomic int timer_signal; /* zero while it has no timer */
	bool listed, ours;
	uint64_t overdue_ns;	   /* what its next sample will cover, when that is a lot */
	uint64_t swept_ns;	   /* the part of sampled_ns that has been added up */
	uint64_t sampled_at_ns;	   /* when that last grew */
	uint64_t timerless_cpu_ns; /* its CPU clock when it last lost, or asked for, a timer */
	uint64_t ended_at_ns;
	uint64_t active_at_ns; /* the consumer's: when it was last known to run */
	struct thread *next_free;

	char *given_name;
	char first_name[KERNEL_NAME_SIZE]; /* the kernel's; written before `owner` is set */
	char later_name[KERNEL_NAME_SIZE];
	uint64_t added_at_ns, named_at_ns;
};

/* Where a signal of ours found its thread. */
struct tick {
	const ucontext_t *context;
	bool was_blocked; /* and was due somewhere else, earlier */
};

typedef void sampler_walk_fn(const ucontext_t *context, unsigned depth, struct trace *trace);

/* Stored before any timer is armed, and seldom after. */
extern struct sampler_shared {
	alignas(ARCH_CACHE_LINE) struct thread *_Atomic threads; /* MAX_THREADS of them */
	struct ringbuf *_Atomic rings;
	_Atomic uint64_t cpu_interval_ns, wall_interval_ns;
	sampler_walk_fn *_Atomic walk;
	vdso_clock_fn *_Atomic clock; /* may be NULL */
	_Atomic unsigned depth;
	_Atomic int signal;
	_Atomic uint32_t tick_ns; /* between the kernel's own */
	_Atomic uint32_t slots;	  /* none at or after this index has been used */

	struct sampler *_Atomic sampler;
	/* By perf_number: the slot that last had an event with that number. */
	_Atomic uint32_t perf_hints[PERF_HINTS];
	/* No CPU from this number on has asked. Numbers may exceed the count of CPUs. */
	_Atomic unsigned cpus_asking;
	/* By CPU. A handler asks for the ring that it lacks, and keeps one by using it. */
	struct cpu_ring {
		struct perf_event_mmap_page *_Atomic ring;
		_Atomic bool is_wanted;
	} cpu_rings[MAX_KERNEL_CPUS];
	bool has_used_cpu_rings;
} sampler_shared;

/* Context: signal. */
static inline bool thread_is_caller(const struct thread *thread)
{
	return relaxed_load(thread->owner) == __builtin_thread_pointer();
}
