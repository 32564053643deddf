#include "cli/attach/load.h"

#include "cli/attach/borrowed_thread.h"
#include "cli/attach/inject.h"
#include "platform/os/clock.h"
#include "platform/os/libc.h"
#include "platform/os/waiting.h"

#include <dlfcn.h>
#include <errno.h>
#include <string.h>
#include <sys/mman.h>

/* It can then only be waiting for a lock that its own thread holds. */
#define THREAD_START_TIMEOUT (5 * SECOND)
#define LONGEST_PAUSE (100 * MILLISECOND)
/* The child of a program with one thread may call anything, but hangs in a loader that it copied in
 * mid-work. */
#define LONGEST_LONE_PAUSE (2 * SECOND)

enum {
	STACK_BYTES = 256 << 10,
	/* If the helper dies first, the new thread ends by itself. */
	PARKED_SECONDS = 60,
};

struct load {
	struct remote *remote;
	struct borrowed_thread host, loader;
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

static int create_thread(struct load *load, bool has_threads)
{
	struct borrowed_thread *host = &load->host;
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

	int err = create_thread(load, has_threads);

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

static bool borrow_loader_thread(struct load *load)
{
	struct tracee *tracee = load->loader.tracee;

	if (tracee_seize(tracee, load->host.tracee->child))
		return false;
	while (tracee_run(tracee, THREAD_FOR_EVER) != TRACEE_GONE && !is_parked(tracee))
		;
	return borrowed_begin(&load->loader, load->open_signal);
}

static int explain_refusal(struct load *load)
{
	uintptr_t dlerror = find(load, "dlerror");
	uintptr_t at = dlerror ? borrowed_call(&load->loader, dlerror, BORROWED_ARGUMENTS(0)) : 0;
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
	load->host.tracee->companion = load->loader.tracee;
	borrowed_end(&load->host);
	tracee_release(load->host.tracee);
	load->host.tracee->companion = NULL;
}

/* The host's thread waits too, until the deadline. */
static int await_loader(struct load *load, uint64_t deadline_ns, uintptr_t *result)
{
	int err = borrowed_await(&load->loader, deadline_ns, result);

	if (err != -ETIMEDOUT)
		return err;
	let_host_go(load);
	return borrowed_await(&load->loader, THREAD_FOR_EVER, result);
}

static int open_library(struct load *load, const char *library)
{
	struct borrowed_thread *loader = &load->loader;
	uint64_t deadline_ns = clock_ns(CLOCK_MONOTONIC) +
			       (load->host_is_alone ? LONGEST_LONE_PAUSE : LONGEST_PAUSE);
	uintptr_t handle, failure;

	start_dlopen(load, loader, library);

	int err = await_loader(load, deadline_ns, &handle);

	if (!load->host_is_alone)
		let_host_go(load);
	if (err || remote_refresh(load->remote, load->error))
		return -EAGAIN;

	uintptr_t start = handle ? find(load, "sigwalk_start") : 0;

	if (!start)
		return explain_refusal(load);
	/* That loads libunwind, and opens the control channel at once. */
	borrowed_start(loader, start, BORROWED_ARGUMENTS(push_text(loader, "idle")));
	await_loader(load, deadline_ns, &failure);
	if ((int)failure)
		return fail(load, EIO, "has loaded sigwalk, which could not start its threads");
	return 0;
}

/* Its sleep returns at once, and nobody will join it. */
static void end_loader_thread(struct load *load)
{
	struct borrowed_thread *loader = &load->loader;
	uintptr_t self = borrowed_call(loader, find(load, "pthread_self"), BORROWED_ARGUMENTS(0));

	borrowed_call(loader, find(load, "pthread_detach"), BORROWED_ARGUMENTS(self));
	traced_prepare_call(&loader->registers, loader->registers.words[TRACED_PC],
			    &(struct traced_call){ .number = SYS_sched_yield });
	borrowed_end(loader);
}

static void count_thread(long tid, void *count)
{
	(void)tid;
	++*(size_t *)count;
}

static bool has_one_thread(const struct process *process)
{
	size_t count = 0;

	process_list_threads(process, count_thread, &count);
	return count == 1;
}

int load_through(struct remote *remote, const struct safe_point_map *map, struct tracee *tracee,
		 bool was_asleep, const char *library, struct error *error)
{
	struct tracee new_thread = { 0 };
	struct load load = { .remote = remote,
			     .host = { remote, tracee, .was_asleep = was_asleep },
			     .loader = { .remote = remote, .tracee = &new_thread },
			     .open_signal = libc_broadcast_signal(map->libc == remote->loader),
			     .host_is_alone = has_one_thread(remote->process),
			     .error = error };

	load.host.trap = load.loader.trap = find_trap(&load);
	if (!load.host.trap || !borrowed_begin(&load.host, load.open_signal))
		return fail(&load, ENOTSUP, "cannot be borrowed, as before Linux 3.11");

	int err = start_loader_thread(&load, map->threads);

	if (!err && borrow_loader_thread(&load)) {
		err = open_library(&load, library);
		let_host_go(&load);
		end_loader_thread(&load);
	} else {
		err = err ?: -EAGAIN;
		borrowed_end(&load.host);
	}
	tracee_release(&new_thread);
	return err;
}
