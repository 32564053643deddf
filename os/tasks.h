/* tasks.h - what the kernel tells of this process's threads. Context: thread. */
#pragma once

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

/* Leaves `name` alone if the thread is gone. */
void tasks_read_name(pid_t tid, char name[KERNEL_NAME_SIZE]);

struct task_status {
	bool asleep;
	uint64_t blocked_signals;
	uint64_t sleeps; /* voluntary context switches */
};

bool tasks_read_status(pid_t tid, struct task_status *status);

static inline bool tasks_blocks(const struct task_status *status, int signal)
{
	return status->blocked_signals >> (signal - 1) & 1;
}

/* Whether it sleeps in a sigwait or the like that would return this signal. */
bool tasks_waits_for(pid_t tid, int signal);
