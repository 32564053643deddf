#include "cli/attach/load.h"

#include "cli/attach/borrowed_thread.h"
#include "cli/attach/inject.h"
#include "platform/os/clock.h"
#include "platform/os/libc.h"
#include "platform/os/waiting.h"

#include <dlfcn.h>
#include <errno.h>
#include <sched.h>
#include <string.h>
#include <sys/mman.h>

/* It can then only be waiting for a lock that its own thread holds. */
#define THREAD_START_TIMEOUT (5 * SECOND)
#define THREAD_END_TIMEOUT SECOND
#define LONGEST_PAUSE (100 * MILLISECOND)
/* The child of a program with one thread may call anything, but hangs in a loader that it copied in
 * mid-work. */
#define LONGEST_LONE_PAUSE (2 * SECOND)
#define LOCK_POLL (5 * MILLISECOND)

enum {
	STACK_BYTES = 256 << 10,
	/* If the helper dies first, the new thread ends by itself. */
	PARKED_SECONDS = 60,
};

struct load {
	struct remote *remote;
	/* The starter is in the host's descriptor table. The opener, if there is one, is not. */
	struct borrowed_thread host, starter, opener, *loader;
	int open_signal;
	bool host_is_alone, host_is_let_go;
	struct error *error;
};

static uintptr_t find(const struct load *load, const char *name)
{
	return remote_find(load->remote, name).address;
}

static uintptr_t push_text(struct borrowed_thread *borrowed, const char *text)
{
	return borrowed_push(borrowed, text, strlen(text) + 1);
}

static int fail(struct load *load, int code, const char *what)
{
	return error_set(load->error, code, "process %d %s: " INJECT_INSTEAD,
			 load->remote->process->pid, what);
}

/* In a call that no running program makes. It may lie inside another instruction. */
static uintptr_t find_trap(const struct load *load)
{
	uintptr_t start = find(load, "acct");
	char code[256];
	const char *found =
		remote_read(load->remote, start, code, sizeof(code))
			? memmem(code, sizeof(code), TRACED_SYSCALL, TRACED_SYSCALL_SIZE)
			: NULL;

	return found ? start + (uintptr_t)(found - code) : 0;
}

static void start_dlopen(const struct load *load, struct borrowed_thread *borrowed,
			 const char *path)
{
	uintptr_t dlopen = find(load, "dlopen");

	borrowed_start(borrowed, dlopen ?: find(load, LIBC_INNER_DLOPEN),
		       BORROWED_ARGUMENTS(push_text(borrowed, path),
					  dlopen ? RTLD_NOW : LIBC_INNER_DLOPEN_FLAGS));
}

static int create_thread(struct load *load, struct borrowed_thread *host, bool has_threads)
{
	pid_t tid = host->tracee->tid;
	uintptr_t failure;

	if (!has_threads) {
		start_dlopen(load, host, LIBC_THREADS_FILE);
		borrowed_await(host, THREAD_FOR_EVER, &failure);
		remote_refresh(load->remote, load->error);
	}

	uintptr_t create = find(load, "pthread_create");

	if (!create)
		return fail(load, ENOTSUP, "cannot load " LIBC_THREADS_FILE);
	borrowed_start(host, create,
		       BORROWED_ARGUMENTS(borrowed_push(host, &create, sizeof(create)), 0,
					  find(load, "sleep"), PARKED_SECONDS));
	traced_ask(PTRACE_SETOPTIONS, tid, 0, PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACECLONE);
	if (borrowed_await(host, clock_ns(CLOCK_MONOTONIC) + THREAD_START_TIMEOUT, &failure) ||
	    (int)failure || !host->tracee->child)
		return fail(load, EBUSY, "could not start a thread");
	return 0;
}

/* On a stack of its own: the thread's may be a coroutine's, with no room. */
static int start_loader_thread(struct load *load, bool has_threads)
{
	struct borrowed_thread *host = &load->host;
	struct traced_call memory = {
		SYS_mmap, .arguments = { 0, STACK_BYTES, PROT_READ | PROT_WRITE,
					 MAP_PRIVATE | MAP_ANONYMOUS, UINTPTR_MAX, 0 }
	};
	long stack = borrowed_system_call(host, memory);
	uintptr_t own_sp = host->sp;
	int saved_errno = 0;

	if (stack < 0)
		return fail(load, ENOMEM, "has no memory to spare");
	host->sp = (uintptr_t)stack + STACK_BYTES;

	uintptr_t errno_at =
		borrowed_call(host, find(load, "__errno_location"), BORROWED_ARGUMENTS(0));

	remote_read(load->remote, errno_at, &saved_errno, sizeof(saved_errno));

	int err = create_thread(load, host, has_threads);

	tracee_pause(host->tracee);
	remote_write(load->remote, errno_at, &saved_errno, sizeof(saved_errno));
	host->sp = own_sp;
	borrowed_system_call(
		host,
		(struct traced_call){ SYS_munmap, .arguments = { (uintptr_t)stack, STACK_BYTES } });
	return err;
}

static bool is_parked(const struct tracee *tracee)
{
	long number = tracee->call.number;

	return tracee->state == TRACEE_ENTERING &&
	       (number == SYS_nanosleep || number == SYS_clock_nanosleep ||
		number == SYS_restart_syscall);
}

static bool borrow_child(const struct load *load, const struct borrowed_thread *parent,
			 struct borrowed_thread *child)
{
	struct tracee *tracee = child->tracee;

	if (tracee_seize(tracee, parent->tracee->child))
		return false;
	while (tracee_run(tracee, THREAD_FOR_EVER) != TRACEE_GONE && !is_parked(tracee))
		;
	return borrowed_begin(child, load->open_signal);
}

static int explain_refusal(struct load *load)
{
	uintptr_t dlerror = find(load, "dlerror");
	uintptr_t at = dlerror ? borrowed_call(load->loader, dlerror, BORROWED_ARGUMENTS(0)) : 0;
	char reason[300] = "";

	for (size_t i = 0; i + 1 < sizeof(reason) &&
			   remote_read(load->remote, at + i, &reason[i], 1) && reason[i];
	     i++)
		;
	return error_set(load->error, ENOEXEC,
			 "process %d could not load the library%s%s. A release of sigwalk loads on "
			 "any glibc or musl, from a /tmp that allows execution",
			 load->remote->process->pid, *reason ? ": " : "", reason);
}

static void let_host_go(struct load *load)
{
	if (load->host_is_let_go)
		return;
	load->host_is_let_go = true;
	load->host.tracee->companion = load->loader->tracee;
	borrowed_end(&load->host);
	tracee_release(load->host.tracee);
	load->host.tracee->companion = NULL;
}

/* The host's thread waits too, until the deadline. */
static int await_loader(struct load *load, uint64_t deadline_ns, uintptr_t *result)
{
	int err = borrowed_await(load->loader, deadline_ns, result);

	if (err != -ETIMEDOUT)
		return err;
	let_host_go(load);
	return borrowed_await(load->loader, THREAD_FOR_EVER, result);
}

/* Its sleep returns at once, and nobody will join it. */
static void end_thread(struct load *load, struct borrowed_thread *thread)
{
	uintptr_t self = borrowed_call(thread, find(load, "pthread_self"), BORROWED_ARGUMENTS(0));

	borrowed_call(thread, find(load, "pthread_detach"), BORROWED_ARGUMENTS(self));
	traced_prepare_call(&thread->registers, thread->registers.words[TRACED_PC],
			    &(struct traced_call){ .number = SYS_sched_yield });
	borrowed_end(thread);
	tracee_release(thread->tracee);
}

/* The host's other threads run on, and the loader's files must not take their numbers. */
static void start_opener(struct load *load)
{
	struct borrowed_thread *opener = &load->opener;
	struct process_thread thread;

	if (create_thread(load, &load->starter, true) || !tracee_pause(load->starter.tracee) ||
	    !borrow_child(load, &load->starter, opener))
		return;
	load->loader = opener;
	if (borrowed_system_call(opener,
				 (struct traced_call){ __NR_close_range,
						       .arguments = { STDERR_FILENO + 1, ~0U,
								      CLOSE_RANGE_UNSHARE } }) &&
	    process_read_thread(opener->tracee->tid, &thread) && !thread.seccomp_mode)
		borrowed_system_call(
			opener, (struct traced_call){ SYS_unshare, .arguments = { CLONE_FILES } });
}

static bool waits_for_lock(const struct tracee *tracee)
{
	return tracee->is_in_call && tracee->call.number == SYS_futex;
}

/* The starter holds up the host's forks meanwhile. It lets go if the opener waits for a lock too,
 * since that may be one that such a fork has taken. */
static int open_between_forks(struct load *load, const char *library, uint64_t deadline_ns,
			      uintptr_t *handle)
{
	struct borrowed_thread *starter = &load->starter, *opener = &load->opener;
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC), end_ns = now_ns + LONGEST_LONE_PAUSE;
	int err;

	load->loader = starter;
	borrowed_start(starter, find(load, LIBC_LOCK_FORKS), BORROWED_ARGUMENTS(0));
	await_loader(load, deadline_ns, handle);
	load->loader = opener;
	start_dlopen(load, opener, library);
	do {
		if (now_ns > deadline_ns)
			let_host_go(load);
		err = borrowed_await(opener, clock_ns(CLOCK_MONOTONIC) + LOCK_POLL, handle);
		now_ns = clock_ns(CLOCK_MONOTONIC);
	} while (err == -ETIMEDOUT && now_ns < end_ns && !waits_for_lock(opener->tracee));
	starter->tracee->companion = opener->tracee;
	borrowed_call(starter, find(load, LIBC_UNLOCK_FORKS), BORROWED_ARGUMENTS(0));
	starter->tracee->companion = NULL;
	return err == -ETIMEDOUT ? await_loader(load, deadline_ns, handle) : err;
}

static int open_library(struct load *load, const char *library, uint64_t deadline_ns)
{
	uintptr_t handle;
	int err;

	if (load->loader == &load->opener && find(load, LIBC_LOCK_FORKS)) {
		err = open_between_forks(load, library, deadline_ns, &handle);
	} else {
		start_dlopen(load, load->loader, library);
		err = await_loader(load, deadline_ns, &handle);
	}
	if (!load->host_is_alone)
		let_host_go(load);
	if (err || remote_refresh(load->remote, load->error))
		return -EAGAIN;
	return handle && find(load, "sigwalk_start") ? 0 : explain_refusal(load);
}

static int load_and_start(struct load *load, const char *library)
{
	struct borrowed_thread *starter = &load->starter;
	uint64_t deadline_ns = clock_ns(CLOCK_MONOTONIC) +
			       (load->host_is_alone ? LONGEST_LONE_PAUSE : LONGEST_PAUSE);
	uintptr_t failure;

	if (!load->host_is_alone)
		start_opener(load);

	int err = open_library(load, library, deadline_ns);

	if (load->loader != starter)
		end_thread(load, load->loader);
	load->loader = starter;
	if (err)
		return err;
	/* That loads libunwind, and opens the control channel at once. */
	borrowed_start(starter, find(load, "sigwalk_start"),
		       BORROWED_ARGUMENTS(push_text(starter, "idle")));
	await_loader(load, deadline_ns, &failure);
	return (int)failure
		       ? fail(load, EIO, "has loaded sigwalk, which could not start its threads")
		       : 0;
}

/* A thread frees memory as it ends, and the allocator of a lone host may have no lock. */
static void await_end(const struct load *load, pid_t tid)
{
	uint64_t deadline_ns = clock_ns(CLOCK_MONOTONIC) + THREAD_END_TIMEOUT;

	while (!load->host_is_let_go && process_read_thread(tid, &(struct process_thread){ 0 }) &&
	       clock_ns(CLOCK_MONOTONIC) < deadline_ns)
		thread_sleep(50 * MICROSECOND);
}

/* The library may be there already, with no thread that can call the C library. */
static bool has_one_thread(const struct process *process)
{
	return process_count_threads(process, "") == process_count_threads(process, "sigwalk") + 1;
}

int load_through(struct remote *remote, const struct safe_point_map *map, struct tracee *tracee,
		 bool was_asleep, const char *library, struct error *error)
{
	struct tracee starter = { 0 }, opener = { 0 };
	struct load load = { .remote = remote,
			     .host = { remote, tracee, .was_asleep = was_asleep },
			     .starter = { .remote = remote, .tracee = &starter },
			     .opener = { .remote = remote, .tracee = &opener },
			     .loader = &load.starter,
			     .open_signal = libc_broadcast_signal(map->libc == remote->loader),
			     .host_is_alone = has_one_thread(remote->process),
			     .error = error };

	load.host.trap = load.starter.trap = load.opener.trap = find_trap(&load);
	if (!load.host.trap || !borrowed_begin(&load.host, load.open_signal))
		return fail(&load, ENOTSUP, "cannot be borrowed, as before Linux 3.11");

	int err = start_loader_thread(&load, map->threads);

	if (!err && borrow_child(&load, &load.host, &load.starter)) {
		err = load_and_start(&load, library);
		end_thread(&load, &load.starter);
		await_end(&load, starter.tid);
		let_host_go(&load);
	} else {
		err = err ?: -EAGAIN;
		borrowed_end(&load.host);
	}
	tracee_release(&opener);
	tracee_release(&starter);
	return err;
}
