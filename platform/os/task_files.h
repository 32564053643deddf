/* task_files.h - reads the same files of the same threads again and again. Opening one in /proc
 * costs twice as much as reading it, so some stay open. Context: one thread of ours. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

enum task_file {
	TASK_SYSCALL,
	TASK_SCHEDSTAT,
	TASK_FILES,
};

enum {
	TASK_FILES_THREADS = 64
};

/* A zeroed one has none open. */
struct task_files {
	struct task_open_file {
		pid_t tid;
		int fd; /* zero for none */
		uint32_t used_at;
	} open[TASK_FILES_THREADS][TASK_FILES];
	uint32_t reads;
};

/* As proc_read_text. `files` may be NULL. */
bool task_files_read(struct task_files *files, pid_t tid, enum task_file file, char *text,
		     size_t size);

void task_files_close(struct task_files *files);
