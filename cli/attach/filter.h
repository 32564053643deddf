/* filter.h - whether a seccomp filter would let sigwalk live in a process. Context: the helper. */
#pragma once

#include "cli/attach/tracee.h"
#include "platform/os/process.h"

#include <linux/filter.h>

/* For a thread that is stopped, since our threads would inherit its filters. */
int filter_check(const struct process *process, const struct tracee *tracee, struct error *error);

/* For any arguments of that system call. */
bool filter_may_kill(const struct sock_filter *program, size_t count, long number);
