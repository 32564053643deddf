/* process.h - another process, as /proc shows it. Context: the command line. */
#pragma once

#include "platform/arch/traced.h"
#include "platform/base/error.h"
#include "platform/os/proc.h"

#include <stdbool.h>
#include <stdio.h>
#include <sys/types.h>

struct process {
	pid_t pid;
	pid_t inner_pid; /* in its own pid namespace */
	pid_t tid;	 /* a thread that is alive: the first, if that is */
	int directory;	 /* in /proc; never comes to mean a later process with the same pid */
	uid_t uid;	 /* effective */
	gid_t gid;
	char name[32];
	char state;
	bool catches_quit;
};

/* The id of a thread gives its process. */
int process_open(struct process *process, pid_t pid, struct error *error);
/* Reads its status again; fails once it has ended. */
int process_refresh(struct process *process, struct error *error);
/* Finds inner_pid in the process's own /proc, as Linux does not tell it before 4.1. Zero on
 * failure. */
pid_t process_search_inner_pid(const struct process *process);
void process_close(struct process *process);

/* A file of its /proc directory, or NULL with errno set. */
FILE *process_file(const struct process *process, const char *name);

/* Opens the file whose mapping starts at the address, or returns -1. */
int process_open_mapped(const struct process *process, uintptr_t start);
/* Finds the first mapped file with `text` in its path. `path` may be NULL. Returns 1, 0 or -errno.
 */
int process_maps(const struct process *process, const char *text, char *path, size_t size);

/* Those whose names begin so. */
size_t process_count_threads(const struct process *process, const char *name);

/* Passes on the id of each of its threads. */
void process_list_threads(const struct process *process, void (*found)(long tid, void *context),
			  void *context);

struct process_thread {
	char state;
	pid_t tracer;
	uint64_t pending, blocked, ignored, caught; /* signals */
	int seccomp_mode, seccomp_filters;
	bool has_shadow_stack;
};
/* Of any process, or with zero of the caller. False if it is gone. */
bool process_read_thread(pid_t tid, struct process_thread *thread);
/* The system call that a thread is asleep in. Its number is -1 if there is none. */
struct traced_call process_read_call(pid_t tid);
/* Yama's setting, or zero. */
int process_ptrace_scope(void);

/* A path to its root directory, or "" if that cannot be entered. */
struct proc_path process_root(pid_t pid);
/* True if an entry such as "root" or "ns/net" is known to differ from ours. */
bool process_differs(const struct process *process, const char *entry);

/* Root acts as the process's user until process_unbecome; for others these do nothing. */
int process_become(const struct process *process, struct error *error);
void process_unbecome(void);

/* Calls `work` in one of its namespaces, such as "ns/ipc", perhaps in another process. Returns its
 * result, which must be under 255, or -1 if that is negative or we may not enter. */
int process_visit(const struct process *process, const char *entry, int (*work)(void *argument),
		  void *argument);
/* A stream socket in its network namespace, or -1. */
int process_open_socket(const struct process *process, int domain);

/* Passes on the id of every process. Returns 0 or -errno. */
int process_list(void (*found)(long pid, void *context), void *context);
