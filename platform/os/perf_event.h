/* perf_event.h - the kernel's counters. Context: thread. */
#pragma once

#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <sys/types.h>
#include <unistd.h>

/* Of a thread, the caller (0) or all (-1), on one CPU or any (-1). Returns a descriptor, or -1 with
 * errno. */
static inline int perf_event_open(struct perf_event_attr *event, pid_t tid, int cpu)
{
	event->size = sizeof(*event);
	return (int)syscall(SYS_perf_event_open, event, tid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
}
