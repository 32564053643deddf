/* thread_list.h - finds the VM's thread for a kernel thread, from the VM's own list and with no
 * lock. Context: a thread that leaves the fault signals open, once the VM's types are known. */
#pragma once

#include "platform/arch/guard.h"
#include "platform/base/map.h"

#include <sys/types.h>

/* A zeroed one knows none. */
struct thread_list {
	struct map by_tid;
	uint64_t version; /* changes with the VM's list */
	struct guard_copies copies;
};

/* Brings `by_tid` up to date. */
void thread_list_update(struct thread_list *list);

/* Zero if it is no Java thread. */
uintptr_t thread_list_find(struct thread_list *list, pid_t tid);

/* Zero if `thread` is none, or has gone. */
pid_t thread_list_tid(struct guard_copies *copies, uintptr_t thread);

/* Whether it waits to enter a monitor. `thread` may be zero. */
bool thread_list_is_blocked(struct guard_copies *copies, uintptr_t thread);

/* How many there are, up to `most`. */
unsigned thread_list_count(unsigned most);

/* Finds the key under which the VM keeps its threads, and where a Java thread has its JNIEnv. `jni`
 * is the caller's, or NULL if that is not known. False unless the caller is a Java thread. */
bool thread_list_learn_from_caller(const void *jni);
