#include "platform/os/process.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <limits.h>
#include <sched.h>
#include <signal.h>
#include <stdalign.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "platform/os/descriptors.h"

#define SKIP_5 " %*s %*s %*s %*s %*s"

FILE *process_file(const struct process *process, const char *name)
{
	int fd = openat(process->directory, name, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	FILE *file = fd < 0 ? NULL : fdopen(fd, "r");

	if (!file && fd >= 0)
		close(fd);
	return file;
}

static unsigned long second_number(const char *text, int base)
{
	char *rest;

	strtoul(text, &rest, base);
	return strtoul(rest, NULL, base);
}

static void read_status_line(struct process *process, char *line)
{
	const char *key = strsep(&line, "\t"), *value = strsep(&line, "\n");

	if (!value)
		return;

	const char *last = strrchr(value, '\t') ?: value;

	if (strcmp(key, "Name:") == 0)
		snprintf(process->name, sizeof(process->name), "%s", value);
	else if (strcmp(key, "State:") == 0)
		process->state = *value;
	else if (strcmp(key, "Tgid:") == 0)
		process->pid = (pid_t)strtol(value, NULL, 10);
	else if (strcmp(key, "NStgid:") == 0)
		process->inner_pid = (pid_t)strtol(last, NULL, 10);
	else if (strcmp(key, "Uid:") == 0)
		process->uid = (uid_t)second_number(value, 10);
	else if (strcmp(key, "Gid:") == 0)
		process->gid = (gid_t)second_number(value, 10);
	else if (strcmp(key, "SigCgt:") == 0)
		process->catches_quit = strtoull(value, NULL, 16) & 1U << (SIGQUIT - 1);
	else if (strcmp(key, "Threads:") == 0 && process->state == 'Z' && strcmp(value, "1") != 0)
		process->state = 'S'; /* only its first thread has ended */
}

int process_refresh(struct process *process, struct error *error)
{
	FILE *status = process_file(process, "status");
	char line[512];

	process->state = 'Z';
	while (status && fgets(line, sizeof(line), status))
		read_status_line(process, line);
	if (status)
		fclose(status);
	if (process->state == 'Z')
		return error_set(error, ESRCH, "process %d has ended", process->pid);
	return 0;
}

/* Its name, start time and stack, which read the same from every pid namespace. */
static bool read_identity(const struct process *process, const char *stat_path, char *text,
			  size_t size)
{
	FILE *file = process_file(process, stat_path);
	char line[1024], started[32], stack[32];
	const char *name = file && fgets(line, sizeof(line), file) ? strchr(line, '(') : NULL;
	const char *rest = name ? strrchr(name, ')') : NULL;

	if (file)
		fclose(file);
	/* Fields 22 and 28. */
	return rest &&
	       sscanf(rest, ")" SKIP_5 SKIP_5 SKIP_5 " %*s %*s %*s %*s %31s" SKIP_5 " %31s",
		      started, stack) == 2 &&
	       snprintf(text, size, "%.*s %s %s", (int)(rest - name), name, started, stack) > 0;
}

struct inner_search {
	const struct process *process;
	char wanted[128];
	pid_t found;
};

static void compare_identity(long pid, void *context)
{
	struct inner_search *search = context;
	char path[48], identity[sizeof(search->wanted)];

	snprintf(path, sizeof(path), "root/proc/%ld/stat", pid);
	if (!search->found && read_identity(search->process, path, identity, sizeof(identity)) &&
	    strcmp(identity, search->wanted) == 0)
		search->found = (pid_t)pid;
}

pid_t process_search_inner_pid(const struct process *process)
{
	struct inner_search search = { .process = process };
	int folder = openat(process->directory, "root/proc", O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (folder >= 0 && read_identity(process, "stat", search.wanted, sizeof(search.wanted)))
		proc_list_numbers(folder, compare_identity, &search);
	descriptors_close(&folder);
	return search.found;
}

static int open_directory(long tid)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/%ld", tid);
	return open(path, O_PATH | O_CLOEXEC);
}

/* Once the first thread has ended, only the others' directories show the process. */
static void move_to_live_thread(long tid, void *context)
{
	struct process *process = context;
	struct process_thread thread;

	if (process_read_thread(process->tid, &thread) && thread.state == 'Z' &&
	    process_read_thread((pid_t)tid, &thread) && thread.state != 'Z') {
		close(process->directory);
		process->tid = (pid_t)tid;
		process->directory = open_directory(tid);
	}
}

int process_open(struct process *process, pid_t pid, struct error *error)
{
	*process = (struct process){ .pid = pid, .tid = pid, .directory = open_directory(pid) };
	if (process->directory < 0)
		return error_set(error, ESRCH, "there is no process %d: see 'sigwalk list'", pid);
	if (faccessat(process->directory, "root", F_OK, 0) != 0 && errno == ENOENT)
		process_list_threads(process, move_to_live_thread, process);

	int err = process_refresh(process, error);

	if (err)
		process_close(process);
	else if (!process->inner_pid)
		process->inner_pid =
			(process_differs(process, "ns/pid") ? process_search_inner_pid(process) : 0)
				?: process->pid;
	return err;
}

void process_close(struct process *process)
{
	close(process->directory);
	process->directory = -1;
}

int process_maps(const struct process *process, const char *text, char *path, size_t size)
{
	FILE *maps = process_file(process, "maps");
	char line[PATH_MAX + 128];
	bool found = false;

	if (!maps)
		return -errno;
	while (!found && fgets(line, sizeof(line), maps)) {
		const char *file = strchr(line, '/');

		found = file && strstr(file, text);
		if (found && path)
			snprintf(path, size, "%.*s", (int)strcspn(file, "\n"), file);
	}
	fclose(maps);
	return found;
}

int process_open_mapped(const struct process *process, uintptr_t start)
{
	char maps[32], path[PATH_MAX], rooted[PATH_MAX + 8];

	snprintf(maps, sizeof(maps), "/proc/%d/maps", process->tid);
	if (!proc_find_mapping_in(maps, start, path, &(struct proc_path){ 0 }))
		return -1;
	snprintf(rooted, sizeof(rooted), "root%s", path);
	return openat(process->directory, rooted, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
}

void process_list_threads(const struct process *process, void (*found)(long tid, void *context),
			  void *context)
{
	int folder = openat(process->directory, "task", O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (folder >= 0)
		proc_list_numbers(folder, found, context);
	descriptors_close(&folder);
}

static bool read_text(long tid, const char *entry, char *text, size_t size)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%ld/task/%ld/%s", tid, tid, entry);
	return proc_read_text(tid ? path : proc_own(entry).text, text, size);
}

struct name_search {
	const char *name;
	size_t found;
};

static void compare_name(long tid, void *context)
{
	struct name_search *search = context;
	char line[32];

	search->found += read_text(tid, "comm", line, sizeof(line)) &&
			 strncmp(line, search->name, strlen(search->name)) == 0;
}

size_t process_count_threads(const struct process *process, const char *name)
{
	struct name_search search = { .name = name };

	process_list_threads(process, compare_name, &search);
	return search.found;
}

bool process_read_thread(pid_t tid, struct process_thread *thread)
{
	char text[16384];

	if (!read_text(tid, "status", text, sizeof(text)))
		return false;
	*thread = (struct process_thread){
		.state = *proc_field(text, "\nState:\t"),
		.tracer = (pid_t)strtol(proc_field(text, "\nTracerPid:"), NULL, 10),
		.pending = strtoull(proc_field(text, "\nSigPnd:"), NULL, 16),
		.blocked = strtoull(proc_field(text, "\nSigBlk:"), NULL, 16),
		.ignored = strtoull(proc_field(text, "\nSigIgn:"), NULL, 16),
		.caught = strtoull(proc_field(text, "\nSigCgt:"), NULL, 16),
		.seccomp_mode = (int)strtol(proc_field(text, "\nSeccomp:"), NULL, 10),
		.seccomp_filters = (int)strtol(proc_field(text, "\nSeccomp_filters:"), NULL, 10),
		.has_shadow_stack = strstr(text, "Thread_features:\tshstk"),
	};
	return true;
}

/* "running", or a number, the arguments, sp and pc. */
struct traced_call process_read_call(pid_t tid)
{
	struct traced_call call = { .number = -1 };
	char text[256], *rest;

	if (!read_text(tid, "syscall", text, sizeof(text)) || *text == 'r')
		return call;
	call.number = strtol(text, &rest, 10);
	for (size_t i = 0; i < TRACED_ARGUMENTS; i++)
		call.arguments[i] = strtoull(rest, &rest, 16);
	call.pc = second_number(rest, 16);
	return call;
}

int process_ptrace_scope(void)
{
	char text[8];

	return proc_read_text("/proc/sys/kernel/yama/ptrace_scope", text, sizeof(text))
		       ? (int)strtol(text, NULL, 10)
		       : 0;
}

struct proc_path process_root(pid_t pid)
{
	struct proc_path root;

	snprintf(root.text, sizeof(root.text), "/proc/%d/root", pid);
	return access(root.text, X_OK) == 0 ? root : (struct proc_path){ "" };
}

bool process_differs(const struct process *process, const char *entry)
{
	struct stat theirs, ours;

	return fstatat(process->directory, entry, &theirs, 0) == 0 &&
	       stat(proc_own(entry).text, &ours) == 0 &&
	       (theirs.st_dev != ours.st_dev || theirs.st_ino != ours.st_ino);
}

int process_become(const struct process *process, struct error *error)
{
	if (getuid() != 0 || (process->uid == 0 && process->gid == getgid()))
		return 0;
	if (setgroups(0, NULL) == 0 && setegid(process->gid) == 0 && seteuid(process->uid) == 0)
		return 0;

	int err = error_from_errno(error, "cannot act as user %u without CAP_SETUID and CAP_SETGID",
				   process->uid);

	process_unbecome();
	return err;
}

void process_unbecome(void)
{
	int saved_errno = errno;

	/* Going on as someone else would give them the caller's files. */
	if (seteuid(getuid()) != 0 || setegid(getgid()) != 0)
		abort();
	errno = saved_errno;
}

struct visit {
	int place, user;
	int (*work)(void *argument);
	void *argument;
};

/* The owner of a rootless container may enter its namespaces only from its user namespace. */
static int work_there(void *argument)
{
	struct visit *visit = argument;

	if (setns(visit->place, 0) != 0 &&
	    (setns(visit->user, CLONE_NEWUSER) != 0 || setns(visit->place, 0) != 0))
		return UCHAR_MAX;

	int result = visit->work(visit->argument);

	return result < 0 || result > UCHAR_MAX ? UCHAR_MAX : result;
}

/* By a child that shares our descriptors, since there is no way back from a user namespace. */
int process_visit(const struct process *process, const char *entry, int (*work)(void *argument),
		  void *argument)
{
	if (!process_differs(process, entry))
		return work(argument);

	alignas(16) char stack[16 << 10];
	struct visit visit = { openat(process->directory, entry, O_RDONLY | O_CLOEXEC),
			       openat(process->directory, "ns/user", O_RDONLY | O_CLOEXEC), work,
			       argument };
	pid_t child = clone(work_there, stack + sizeof(stack), CLONE_FILES, &visit);
	int status = 0;
	bool has_ended = child > 0 && TEMP_FAILURE_RETRY(waitpid(child, &status, __WALL)) == child;

	descriptors_close(&visit.place);
	descriptors_close(&visit.user);
	return has_ended && WIFEXITED(status) && WEXITSTATUS(status) != UCHAR_MAX
		       ? WEXITSTATUS(status)
		       : -1;
}

static int open_socket(void *domain)
{
	return socket(*(int *)domain, SOCK_STREAM | SOCK_CLOEXEC, 0);
}

int process_open_socket(const struct process *process, int domain)
{
	return process_visit(process, "ns/net", open_socket, &domain);
}

int process_list(void (*found)(long pid, void *context), void *context)
{
	int folder = open("/proc", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	int err = folder < 0 ? -errno : proc_list_numbers(folder, found, context);

	descriptors_close(&folder);
	return err;
}
