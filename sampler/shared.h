/* shared.h - the state that the handler shares with the sampler's thread-context half. */
#pragma once

#include "arch/arch.h"
#include "base/fd.h"
#include "os/tasks.h"
#include "sampler/sampler.h"

#include <stdalign.h>
#include <stdatomic.h>

/* For values that publish nothing else: reading a stale one misplaces at most one tick. */
#define relaxed_load(object) atomic_load_explicit(&(object), memory_order_relaxed)
#define relaxed_store(object, value) atomic_store_explicit(&(object), value, memory_order_relaxed)

enum {
	MAX_THREADS = 65536,
};

enum thread_life {
	THREAD_FREE,
	THREAD_ALIVE,
	THREAD_ENDING, /* it said so, but may only be leaving the JVM */
	THREAD_GONE,   /* kept for its name until its samples have been drained */
};

/* A slot is reused only once its thread is gone or has given it up. The fields that are not
 * atomic belong to whoever holds threads_lock. */
struct thread {
	/* All that a CPU tick touches. */
	alignas(ARCH_CACHE_LINE) _Atomic pid_t tid;
	_Atomic int perf_number;	  /* outlives the event, to recognise its late ticks */
	_Atomic bool perf_on, perf_first; /* first: still in its random first period */
	_Atomic bool heard;		  /* it has taken a signal or announced itself */
	_Atomic bool ticked, ticked_in_kernel;
	_Atomic uint32_t wall_owed;	   /* intervals that the next wall stack stands for */
	_Atomic uint64_t origin_ns;	   /* where on its CPU clock the first interval ends */
	_Atomic uint64_t elapsed, counted; /* intervals: by its timer, and in samples */
	_Atomic uint64_t sampled_ns;	   /* in all its samples and losses */
	struct perf_event_mmap_page *_Atomic kernel_ring;

	_Atomic uint64_t perf_id;

	struct thread_wall {
		/* The handler stores these. */
		_Atomic uint32_t serial;
		_Atomic uint32_t asleep_at; /* its count of sleeps once back in the sampled one */
		_Atomic uint64_t trace_hash;
		/* The wall thread's. */
		uint64_t round, cpu_ns;
		enum sample_state resting; /* what it stays while its CPU clock stands at cpu_ns */
	} wall;

	enum thread_life life;
	bool has_timer, listed, ours;
	int timer_signal;
	uint64_t overdue_ns; /* what its next sample will cover, when that is a lot */
	uint64_t swept_ns;   /* the part of sampled_ns that has been added up */
	timer_t timer;
	struct fd perf;
	uint64_t active_at_ns; /* when it was last known to run */
	struct thread *next_free;

	char *given_name;
	char first_name[KERNEL_NAME_SIZE]; /* the kernel's; written before `heard` is set */
	char later_name[KERNEL_NAME_SIZE];
	uint64_t added_at_ns, named_at_ns;
};

typedef void sampler_walk_fn(const ucontext_t *context, unsigned depth, struct trace *trace);

/* Stored before any timer is armed, and seldom after. */
extern struct sampler_shared {
	alignas(ARCH_CACHE_LINE) struct thread *_Atomic threads; /* MAX_THREADS of them */
	struct ringbuf *_Atomic rings;
	_Atomic uint64_t cpu_interval_ns, wall_interval_ns;
	sampler_walk_fn *_Atomic walk;
	_Atomic unsigned depth;
	_Atomic int signal;
} sampler_shared;

/* Initial-exec: other models of thread-local storage may allocate. */
#define SIGNAL_SAFE_TLS _Thread_local __attribute__((tls_model("initial-exec")))

/* The calling thread's slot, once it has been heard. */
extern SIGNAL_SAFE_TLS struct thread *sampler_self;
