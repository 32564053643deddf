/* cpu_timer.h - timers on a thread's count of kernel ticks, which signal that thread.
 *
 * The kernel looks at them only at its own ticks, and from Linux 5.10 it raises the signal only on
 * the way back to user mode, so no sleep is cut short. These are the kernel's own ids, as a signal
 * gives them. */
#pragma once

#include "platform/os/clock.h"

#include <errno.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Context: thread. Returns the id, or -errno. Its signals carry `value`. */
static inline int cpu_timer_create(pid_t tid, int signal, void *value)
{
	struct sigevent event = { .sigev_notify = SIGEV_THREAD_ID,
				  .sigev_signo = signal,
				  .sigev_value.sival_ptr = value,
				  ._sigev_un._tid = tid };
	int id;

	return syscall(SYS_timer_create, clock_of_ticks(tid), &event, &id) == 0 ? id : -errno;
}

/* Context: signal. `flags` is zero or TIMER_ABSTIME, and a period of zero means once. */
static inline bool cpu_timer_set(int id, int flags, uint64_t first_ns, uint64_t period_ns)
{
	struct itimerspec times = { clock_timespec(period_ns), clock_timespec(first_ns) };

	return syscall(SYS_timer_settime, id, flags, &times, NULL) == 0;
}

/* Context: signal. qemu-user gives out ids of its own, but leaves the kernel's in the signal. */
static inline bool cpu_timer_has_sent(int id, const siginfo_t *info)
{
	enum {
		QEMU_TIMER_MAGIC = 0x0caf
	};

	return info->si_timerid == id || id >> 16 == QEMU_TIMER_MAGIC;
}

static inline void cpu_timer_delete(int id)
{
	syscall(SYS_timer_delete, id);
}
