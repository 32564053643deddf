#include "sampler/counter_kind.h"

#include "platform/os/proc.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define TRACING "/sys/kernel/tracing"

static const struct kind {
	uint32_t type, config;
	bool is_in_kernel; /* so that it would count nothing in user mode */
} kinds[EVENT_COUNT] = {
	[EVENT_PAGE_FAULTS] = { PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS, false },
	[EVENT_CONTEXT_SWITCHES] = { PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES, true },
	[EVENT_TRACEPOINT] = { PERF_TYPE_TRACEPOINT, 0, true },
	[EVENT_CYCLES] = { PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES, false },
	[EVENT_INSTRUCTIONS] = { PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS, false },
	[EVENT_CACHE_MISSES] = { PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_MISSES, false },
	[EVENT_BRANCH_MISSES] = { PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_MISSES, false },
};

static int find_tracepoint(const char *name, __u64 *id, struct error *error)
{
	static const char *const folders[] = { TRACING "/events",
					       "/sys/kernel/debug/tracing/events" };
	int group = (int)strcspn(name, ":");
	bool is_denied = false;
	char path[256], text[32];

	if (!name[group])
		return error_set(error, EINVAL,
				 "name the tracepoint, as in event=sched:sched_switch");
	for (size_t i = 0; i < 2; i++) {
		snprintf(path, sizeof(path), "%s/%.*s/%s/id", folders[i], group, name,
			 name + group + 1);
		if (proc_read_text(path, text, sizeof(text))) {
			*id = strtoull(text, NULL, 10);
			return 0;
		}
		is_denied |= errno == EACCES;
		if (errno != EACCES && access(folders[i], F_OK) == 0)
			return error_set(error, ENOENT,
					 "the tracepoint %s is missing: %s lists this kernel's",
					 name, folders[i]);
	}
	if (is_denied)
		return error_set(
			error, EACCES,
			"the tracepoint %s is forbidden: the process may not read " TRACING, name);
	return error_set(error, ENOENT,
			 "the tracepoint %s is missing, since tracefs is not mounted: 'mount -t "
			 "tracefs none " TRACING "' does that",
			 name);
}

/* Returns 0 or an errno. */
static int try(struct perf_event_attr *attributes)
{
	int fd = perf_event_open(attributes, 0, -1);

	return fd < 0 ? errno : close(fd);
}

static int explain(const char *name, const struct kind *kind, int code, struct error *error)
{
	if (code == EACCES || code == EPERM)
		return error_set(error, code,
				 "the event %s is forbidden: the process needs CAP_PERFMON, or "
				 "kernel.perf_event_paranoid at %d or less, and no seccomp filter "
				 "against perf_event_open",
				 name, kind->is_in_kernel ? 1 : 2);
	if (kind->type == PERF_TYPE_HARDWARE &&
	    (code == ENOENT || code == EOPNOTSUPP || code == ENODEV))
		return error_set(
			error, ENOTSUP,
			"the event %s is missing: this machine has no such hardware counter, "
			"as most virtual ones do not",
			name);
	return error_set(error, code,
			 "the event %s is missing from this kernel: perf_event_open: %s", name,
			 strerror(code));
}

int counter_kind_find(enum event event, const struct sampling *config,
		      struct perf_event_attr *attributes, struct error *error)
{
	const struct kind *kind = &kinds[event];
	bool is_tracepoint = event == EVENT_TRACEPOINT;

	attributes->type = kind->type;
	attributes->config = kind->config;

	int err =
		is_tracepoint ? find_tracepoint(config->tracepoint, &attributes->config, error) : 0;

	if (err)
		return err;

	int code = try(attributes);

	/* Before Linux 5.13 the children of a fork inherit it too. */
	if (code == EINVAL) {
		attributes->inherit_thread = 0;
		code = try(attributes);
	}
	if (code == EACCES && !kind->is_in_kernel) {
		/* Newer kernels refuse the kernel's frames too, even though there are none. */
		attributes->exclude_kernel = attributes->exclude_callchain_kernel = 1;
		attributes->exclude_hv = 1;
		code = try(attributes);
	}
	return code ? explain(is_tracepoint ? config->tracepoint : event_name(event), kind, code,
			      error)
		    : 0;
}
