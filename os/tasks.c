#include "os/tasks.h"

#include "arch/guard.h"
#include "os/proc.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define TASKS "/proc/self/task"

size_t tasks_count(void)
{
	struct stat status;

	/* Each thread's folder is a link, besides "." and "..". */
	return stat(TASKS, &status) == 0 && status.st_nlink > 2 ? status.st_nlink - 2 : 0;
}

/* The kernel has let go of an ended thread's program. */
bool tasks_first_has_ended(void)
{
	char byte;

	return readlink("/proc/self/exe", &byte, 1) < 0 && errno == ENOENT;
}

int tasks_list(void (*found)(long tid, void *context), void *context)
{
	int folder = open(TASKS, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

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

	snprintf(path, sizeof(path), TASKS "/%d/%s", tid, name);
	return proc_read_text(path, text, size);
}

void tasks_read_name(pid_t tid, char name[KERNEL_NAME_SIZE])
{
	char line[KERNEL_NAME_SIZE + 1];

	if (read_text(tid, "comm", line, sizeof(line)))
		snprintf(name, KERNEL_NAME_SIZE, "%.*s", (int)strlen(line) - 1, line);
}

static const char *value_after(const char *text, const char *key)
{
	const char *at = strstr(text, key);

	return at ? at + strlen(key) : "";
}

bool tasks_read_status(pid_t tid, struct task_status *status)
{
	char text[8192];

	if (!read_text(tid, "status", text, sizeof(text)))
		return false;
	status->asleep = *value_after(text, "\nState:\t") == 'S';
	status->blocked_signals = strtoull(value_after(text, "\nSigBlk:"), NULL, 16);
	status->sleeps = strtoull(value_after(text, "\nvoluntary_ctxt_switches:"), NULL, 10);
	return true;
}

bool tasks_waits_for(pid_t tid, int signal)
{
	char text[64], *set;
	uintptr_t awaited;

	return read_text(tid, "syscall", text, sizeof(text)) &&
	       strtol(text, &set, 10) == SYS_rt_sigtimedwait &&
	       guard_load(&(struct guard){ 0 }, strtoull(set, NULL, 16), &awaited) &&
	       awaited >> (signal - 1) & 1;
}
