/* tasks.h - what the kernel tells of this process's threads. Context: thread. */
#pragma once

#include "platform/os/task_files.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

enum {
	KERNEL_NAME_SIZE = 16
};

/* Costs the same for any number of threads. Zero without /proc. */
size_t tasks_count(void);

/* Opens no file. Also true without /proc. */
bool tasks_first_has_ended(void);

/* May miss a thread while others end. Returns 0 or -errno. */
int tasks_list(void (*found)(long tid, void *context), void *context);

bool tasks_exists(pid_t tid);
/* Whether it exists, but /proc cannot tell of it. */
bool tasks_is_hidden(pid_t tid);

/* Leaves `name` alone if the thread is gone. */
void tasks_read_name(pid_t tid, char name[KERNEL_NAME_SIZE]);

struct task_status {
	char state; /* R if it is running or waits for a CPU */
	uint64_t blocked_signals;
};

bool tasks_read_status(pid_t tid, struct task_status *status);

static inline bool tasks_blocks(const struct task_status *status, int signal)
{
	return status->blocked_signals >> (signal - 1) & 1;
}

struct task_wait {
	bool is_blocked;
	uintptr_t pc,
		sp; /* zero if the kernel does not tell, as once privileges have been dropped */
	uintptr_t
		futex; /* the word that it sleeps on, if any, for as long as that holds the value */
	unsigned futex_value;
};

/* Where a thread is blocked, without waking it. `pc` is past the start of its instruction. False if
 * the thread is gone. `files` may be NULL, here and below. */
bool tasks_read_wait(struct task_files *files, pid_t tid, struct task_wait *wait);

/* How long it has waited for a CPU, up to the last time that it got one. Zero if that is not known.
 */
uint64_t tasks_read_queued_ns(struct task_files *files, pid_t tid);

/* The timers and queued signals of all of this user's processes. Zero if it is not known. */
size_t tasks_signals_of_user(void);

/* Whether the calling thread may be under a system-call filter. */
bool tasks_is_filtered(void);
