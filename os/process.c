#include "os/process.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <limits.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "os/descriptors.h"
#include "os/proc.h"

#define SKIP_5 " %*s %*s %*s %*s %*s"

FILE *process_file(const struct process *process, const char *name)
{
	int fd = openat(process->directory, name, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	FILE *file = fd < 0 ? NULL : fdopen(fd, "r");

	if (!file && fd >= 0)
		close(fd);
	return file;
}

static unsigned long second_number(const char *text)
{
	char *rest;

	strtoul(text, &rest, 10);
	return strtoul(rest, NULL, 10);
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
		process->uid = (uid_t)second_number(value);
	else if (strcmp(key, "Gid:") == 0)
		process->gid = (gid_t)second_number(value);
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

int process_open(struct process *process, pid_t pid, struct error *error)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d", pid);
	*process = (struct process){ .pid = pid, .directory = open(path, O_PATH | O_CLOEXEC) };
	if (process->directory < 0)
		return error_set(error, ESRCH, "there is no process %d: see 'sigwalk list'", pid);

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

static bool thread_is_named(const struct process *process, const char *tid, const char *name)
{
	char path[NAME_MAX + 16], line[32];

	snprintf(path, sizeof(path), "task/%s/comm", tid);

	FILE *comm = process_file(process, path);
	bool same =
		comm && fgets(line, sizeof(line), comm) && strncmp(line, name, strlen(name)) == 0;

	if (comm)
		fclose(comm);
	return same;
}

bool process_has_thread(const struct process *process, const char *name)
{
	int fd = openat(process->directory, "task", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	DIR *tasks = fd < 0 ? NULL : fdopendir(fd);
	bool found = false;

	if (!tasks)
		return false;
	for (struct dirent *task; !found && (task = readdir(tasks));)
		found = *task->d_name != '.' && thread_is_named(process, task->d_name, name);
	closedir(tasks);
	return found;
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

int process_enter_network(const struct process *process)
{
	int ours = open(proc_own("ns/net").text, O_RDONLY | O_CLOEXEC);
	int theirs = openat(process->directory, "ns/net", O_RDONLY | O_CLOEXEC);

	if (ours >= 0 && setns(theirs, CLONE_NEWNET) != 0)
		descriptors_close(&ours);
	descriptors_close(&theirs);
	return ours;
}

void process_leave_network(int ours)
{
	setns(ours, CLONE_NEWNET);
	close(ours);
}

int process_list(void (*found)(long pid, void *context), void *context)
{
	int folder = open("/proc", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	int err = folder < 0 ? -errno : proc_list_numbers(folder, found, context);

	descriptors_close(&folder);
	return err;
}
