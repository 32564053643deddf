/* tasks.h - what the kernel tells of this process's threads. Context: thread. */
#pragma once

#include "sampler/shared.h"

/* Costs the same for any number of threads. Zero without /proc. */
size_t tasks_count(void);

/* May miss a thread while others end. Returns 0 or -errno. */
int tasks_list(void (*found)(pid_t tid));

bool tasks_exists(pid_t tid);

/* Leaves `name` alone if the thread is gone. */
void tasks_read_name(pid_t tid, char name[KERNEL_NAME_SIZE]);

struct task_status {
	bool asleep;
	uint64_t blocked_signals;
	uint64_t sleeps; /* voluntary context switches */
};

bool tasks_read_status(pid_t tid, struct task_status *status);

/* Whether it sleeps in sigwait or the like, which would hand it our signal as its own. */
bool tasks_waits_for_signals(pid_t tid);
