#include "platform/os/tasks.h"

#include "platform/os/futex.h"
#include "platform/os/proc.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

size_t tasks_count(void)
{
	struct stat status;

	/* Each thread's folder is a link, besides "." and "..". */
	return stat(PROC_TASKS, &status) == 0 && status.st_nlink > 2 ? status.st_nlink - 2 : 0;
}

/* The kernel has let go of an ended thread's program. */
bool tasks_first_has_ended(void)
{
	char byte;

	return readlink("/proc/self/exe", &byte, 1) < 0 && errno == ENOENT;
}

/* As under `unshare --pid` with no /proc of its own. Its numbers then mean other threads. */
static bool is_of_another_namespace(void)
{
	char link[16] = "";

	return readlink("/proc/self", link, sizeof(link) - 1) > 0 &&
	       strtol(link, NULL, 10) != getpid();
}

int tasks_list(void (*found)(long tid, void *context), void *context)
{
	if (is_of_another_namespace())
		return -ESRCH;

	int folder = open(PROC_TASKS, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (folder < 0)
		return -errno;

	int err = proc_list_numbers(folder, found, context);

	close(folder);
	return err;
}

bool tasks_exists(pid_t tid)
{
	return tgkill(getpid(), tid, 0) == 0 || errno != ESRCH;
}

static bool read_text(pid_t tid, const char *name, char *text, size_t size)
{
	char path[64];

	snprintf(path, sizeof(path), PROC_TASKS "/%d/%s", tid, name);
	return proc_read_text(path, text, size);
}

void tasks_read_name(pid_t tid, char name[KERNEL_NAME_SIZE])
{
	char line[KERNEL_NAME_SIZE + 1];

	if (read_text(tid, "comm", line, sizeof(line)))
		snprintf(name, KERNEL_NAME_SIZE, "%.*s", (int)strlen(line) - 1, line);
}

bool tasks_read_status(pid_t tid, struct task_status *status)
{
	char text[8192];

	if (!read_text(tid, "status", text, sizeof(text)))
		return false;
	status->state = *proc_field(text, "\nState:\t");
	status->blocked_signals = strtoull(proc_field(text, "\nSigBlk:"), NULL, 16);
	return true;
}

bool tasks_is_hidden(pid_t tid)
{
	return !tasks_read_status(tid, &(struct task_status){ 0 }) && tasks_exists(tid);
}

static void read_futex(char *call, struct task_wait *wait)
{
	if (strtol(call, &call, 10) != SYS_futex)
		return;

	uintptr_t word = strtoull(call, &call, 16);
	int command = (int)strtoull(call, &call, 16) & FUTEX_CMD_MASK;

	if (command != FUTEX_WAIT && command != FUTEX_WAIT_BITSET)
		return;
	wait->futex = word;
	wait->futex_value = (unsigned)strtoull(call, NULL, 16);
}

/* "running", or a call's number and arguments, or -1 outside one; then sp and pc. */
bool tasks_read_wait(struct task_files *files, pid_t tid, struct task_wait *wait)
{
	struct task_status status;
	char text[256];

	*wait = (struct task_wait){ 0 };
	if (!task_files_read(files, tid, TASK_SYSCALL, text, sizeof(text))) {
		bool is_there = tasks_read_status(tid, &status) && !strchr("ZX", status.state);

		wait->is_blocked = is_there && status.state != 'R';
		return is_there;
	}

	char *pc = strrchr(text, ' '), *sp = pc ? memrchr(text, ' ', (size_t)(pc - text)) : NULL;

	if (!sp)
		return true;
	*wait = (struct task_wait){ true, strtoull(pc, NULL, 16) + (*text == '-'),
				    .sp = strtoull(sp, NULL, 16) };
	read_futex(text, wait);
	/* A thread that has ended has no stack. */
	return wait->sp != 0;
}

/* The time that it ran, the time that it waited, and its turns. */
uint64_t tasks_read_queued_ns(struct task_files *files, pid_t tid)
{
	char text[80];

	return task_files_read(files, tid, TASK_SCHEDSTAT, text, sizeof(text))
		       ? strtoull(strchrnul(text, ' '), NULL, 10)
		       : 0;
}

size_t tasks_signals_of_user(void)
{
	char text[8192];

	return read_text(gettid(), "status", text, sizeof(text))
		       ? strtoul(proc_field(text, "\nSigQ:"), NULL, 10)
		       : 0;
}

bool tasks_is_filtered(void)
{
	char text[8192];

	return !read_text(gettid(), "status", text, sizeof(text)) ||
	       strtol(proc_field(text, "\nSeccomp:"), NULL, 10) != 0;
}
