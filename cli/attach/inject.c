#include "cli/attach/inject.h"

#include "cli/attach/filter.h"
#include "cli/attach/load.h"
#include "cli/attach/transfer.h"
#include "platform/os/clock.h"

#include <errno.h>
#include <stdlib.h>

#define TIMEOUT (10 * SECOND)

enum {
	/* A pause between rounds is this fraction of the wait so far. */
	BACK_OFF = 400
};

struct search {
	struct process *process;
	const char *library;
	struct error *error;
	struct remote remote;
	struct safe_point_map map;
	uint64_t deadline_ns;
	bool wants_sleepers;
	size_t refusals, others; /* threads, in this round */
	int result;		 /* -EAGAIN until it is over */
};

static int explain_denial(const struct process *process, struct error *error)
{
	int scope = process_ptrace_scope();

	if (scope > 2 || (scope > 0 && geteuid() != 0))
		return error_set(
			error, EPERM,
			"Yama forbids attaching to process %d, as kernel.yama.ptrace_scope is "
			"%d: %s" INJECT_INSTEAD,
			process->pid, scope, scope > 2 ? "" : "run sigwalk as root, or ");
	return error_set(error, EPERM,
			 "ptrace is not permitted on process %d%s: run sigwalk as root with "
			 "CAP_SYS_PTRACE, or " INJECT_INSTEAD,
			 process->pid, scope ? " by Yama's kernel.yama.ptrace_scope" : "");
}

static int refuse_shadow_stack(const struct search *search)
{
	return error_set(search->error, ENOTSUP, "process %d has a shadow stack: " INJECT_INSTEAD,
			 search->process->pid);
}

/* -EPERM if this thread will never do, and -EAGAIN if it may later. */
static int try_thread(struct search *search, struct tracee *tracee, pid_t tid, bool is_asleep)
{
	int err = tracee_seize(tracee, tid);
	struct process_thread thread;

	if (err == -ETIMEDOUT)
		return error_set(search->error, EBUSY, "process %d does not wake: is it frozen?",
				 search->process->pid);
	/* A thread that is ending is denied too. */
	if (err == -EPERM && process_read_thread(tid, &thread) && thread.state != 'Z' &&
	    thread.state != 'X')
		return explain_denial(search->process, search->error);
	if (err || tracee->is_group_stopped || remote_is_stale(&search->remote))
		return -EAGAIN;
	if (traced_has_guarded_stack(tid))
		return refuse_shadow_stack(search);
	err = filter_check(search->process, tracee, search->error);
	if (err || !safe_point_reach(&search->map, tracee, &is_asleep))
		return err ?: -EAGAIN;
	/* A write that is made again only to be interrupted would be left half done. */
	is_asleep &= tracee->call.number != SYS_write && tracee->call.number != SYS_sendto;
	return load_through(&search->remote, &search->map, tracee, is_asleep, search->library,
			    search->error);
}

static void consider_thread(long tid, void *context)
{
	struct search *search = context;
	struct process_thread thread;
	struct tracee tracee;

	if (search->result != -EAGAIN || clock_ns(CLOCK_MONOTONIC) > search->deadline_ns ||
	    !process_read_thread((pid_t)tid, &thread) || thread.state == 'Z')
		return;
	if (thread.tracer) {
		search->result = error_set(search->error, EPERM,
					   "process %d is being traced by process %d, as by a "
					   "debugger: detach that first",
					   search->process->pid, thread.tracer);
		return;
	}
	if (thread.has_shadow_stack) {
		search->result = refuse_shadow_stack(search);
		return;
	}

	struct traced_call call = process_read_call((pid_t)tid);
	bool is_asleep = thread.state == 'S' && safe_point_is_wait(call.number) &&
			 !transfer_waits_for_all(&call);
	int err = -EAGAIN;

	if (search->wants_sleepers ? is_asleep : thread.state == 'R') {
		err = try_thread(search, &tracee, (pid_t)tid, is_asleep);
		tracee_release(&tracee);
	} else if (is_asleep || thread.state == 'R') {
		return; /* the other pass has it */
	}
	search->refusals += err == -EPERM;
	search->others += err != -EPERM;
	if (err != -EPERM)
		search->result = err;
}

/* Sleepers first, since they do not feel the pause. */
static int try_threads(struct search *search)
{
	search->refusals = search->others = 0;
	for (int pass = 0; pass < 2; pass++) {
		search->wants_sleepers = pass == 0;
		process_list_threads(search->process, consider_thread, search);
	}
	if (search->result != -EAGAIN)
		return search->result;
	if (search->refusals && !search->others)
		return -EPERM;
	return error_set(
		search->error, EAGAIN,
		"no thread of process %d came to a safe point in %d s, outside the loader, "
		"the allocator and signal handlers: try again, or " INJECT_INSTEAD,
		search->process->pid, (int)(TIMEOUT / SECOND));
}

static int try_once(struct search *search)
{
	struct remote *remote = &search->remote;
	struct process *process = search->process;
	int err = process_refresh(process, search->error);

	if (err)
		return err;
	if (search->map.libc && !remote_is_stale(remote))
		return remote_refresh(remote, search->error) ?: try_threads(search);
	search->map.libc = 0;
	remote_close(remote);
	err = remote_open(remote, process, search->error);
	if (err == -EACCES || err == -EPERM)
		return explain_denial(process, search->error);
	if (!err && !safe_point_map_read(&search->map, remote))
		return error_set(search->error, EAGAIN,
				 "process %d has no C library that sigwalk could use",
				 process->pid);
	return err ?: try_threads(search);
}

int inject(struct process *process, const char *library, bool (*is_wanted)(void),
	   struct error *error)
{
	uint64_t start_ns = clock_ns(CLOCK_MONOTONIC), now_ns;
	struct search search = { process,
				 library,
				 error,
				 .remote.memory = -1,
				 .deadline_ns = start_ns + TIMEOUT,
				 .result = -EAGAIN };
	int err;

	while ((err = try_once(&search)) == -EAGAIN && is_wanted() &&
	       (now_ns = clock_ns(CLOCK_MONOTONIC)) < search.deadline_ns)
		usleep(100 + (now_ns - start_ns) / BACK_OFF / MICROSECOND);
	remote_close(&search.remote);
	return err;
}
