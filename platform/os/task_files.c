#include "platform/os/task_files.h"

#include "platform/os/proc.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

enum {
	/* The outputs keep the low numbers, in case the host lowers the limit. */
	LOWEST_DESCRIPTOR = 512,
	/* A file gives up its place once so many others have been read since. */
	STALE_READS = 4096,
};

static void close_file(struct task_open_file *file)
{
	if (file->fd)
		close(file->fd);
	file->fd = 0;
}

static bool read_again(int fd, char *text, size_t size)
{
	ssize_t length = pread(fd, text, size - 1, 0);

	text[length > 0 ? length : 0] = '\0';
	return length > 0;
}

bool task_files_read(struct task_files *files, pid_t tid, enum task_file file, char *text,
		     size_t size)
{
	static const char *const names[TASK_FILES] = { "syscall", "schedstat" };
	struct task_open_file *kept = files ? &files->open[tid % TASK_FILES_THREADS][file] : NULL;
	uint32_t now = files ? ++files->reads : 0;
	char path[64];

	if (kept && kept->fd && kept->tid == tid) {
		kept->used_at = now;
		if (read_again(kept->fd, text, size))
			return true;
		close_file(kept);
	}
	snprintf(path, sizeof(path), PROC_TASKS "/%d/%s", tid, names[file]);
	if (!kept || (kept->fd && now - kept->used_at < STALE_READS))
		return proc_read_text(path, text, size);
	close_file(kept);

	int fd = open(path, O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		return false;

	bool is_read = read_again(fd, text, size);
	int high = is_read ? fcntl(fd, F_DUPFD_CLOEXEC, LOWEST_DESCRIPTOR) : -1;

	close(fd);
	*kept = (struct task_open_file){ tid, high < 0 ? 0 : high, now };
	return is_read;
}

void task_files_close(struct task_files *files)
{
	for (size_t thread = 0; thread < TASK_FILES_THREADS; thread++)
		for (enum task_file file = 0; file < TASK_FILES; file++)
			close_file(&files->open[thread][file]);
}
