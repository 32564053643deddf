/* sleepers.h - takes the stack of a blocked thread from outside. Context: a thread of ours, not
 * holding the table's lock. */
#pragma once

#include "sampler/record.h"
#include "sampler/sample.h"
#include "walker/hotspot/thread_list.h"
#include "walker/walk.h"

/* As record_begin, with the sleeper's labels and spans. `signature` names the class of what
 * it waits for, or is NULL. */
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
	SLEEPERS_ASLEEP, /* recorded; it stays so while its CPU clock stands at `cpu_ns` */
};

struct sleeper_look {
	uint64_t cpu_ns;	      /* the caller sets it to the thread's clock just now */
	struct task_files *files;     /* may be NULL */
	const struct lock_hold *hold; /* if given, a sample counts only while this goes on */
	/* These are found, if it is asleep. */
	uintptr_t java_thread;
	struct awaited awaited;
	bool is_hidden; /* the JVM's start or a collection kept that from being read */
};

/* `header` is the sample's, in case the thread is asleep. */
enum sleepers_result sleepers_sample(struct thread_list *java_threads, struct sample_header header,
				     struct sleeper_look *look);

/* While it is, a second look would learn no more. */
bool sleepers_heap_is_hidden(void);

/* For one that has slept on: tells in the header what it is held up by now. */
void sleepers_renew(struct thread_list *java_threads, uintptr_t java_thread,
		    struct awaited *awaited, struct sample_header *header);

/* Records the thread's name, labels and spans, with no frames. It need not be asleep. */
void sleepers_record_name(struct thread_list *java_threads, struct sample_header header);

/* Whether the thread sleeps on a pthread mutex that is held. */
bool sleepers_find_mutex(struct guard_copies *copies, const struct task_wait *wait,
			 struct awaited *awaited);

#define SLEEPERS_MUTEX_SIGNATURE "Lpthread_mutex_t;"
