#include "agent/last_thread.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Sets `name`, and returns the state letter, or zero if the thread cannot be read. */
static char read_thread(long tid, char name[16])
{
	char path[48], line[96] = "";

	snprintf(path, sizeof(path), "/proc/self/task/%ld/stat", tid);

	FILE *file = fopen(path, "re");

	if (!file)
		return 0;
	(void)!fread(line, 1, sizeof(line) - 1, file);
	fclose(file);

	const char *open = strchr(line, '('), *close = strrchr(line, ')');

	if (!open || !close || !close[1])
		return 0;
	snprintf(name, 16, "%.*s", (int)(close - open - 1), open + 1);
	return close[2];
}

static bool is_ours(const char *name)
{
	return strncmp(name, "sigwalk", strlen("sigwalk")) == 0;
}

static bool only_ours_are_listed(void)
{
	DIR *tasks = opendir("/proc/self/task");
	bool only_ours = tasks;
	char name[16];

	for (struct dirent *task; only_ours && (task = readdir(tasks));) {
		long tid = strtol(task->d_name, NULL, 10);

		if (tid > 0 && tid != getpid())
			only_ours = read_thread(tid, name) && is_ours(name);
	}
	if (tasks)
		closedir(tasks);
	return only_ours;
}

bool last_thread_has_ended(void)
{
	char name[16];

	if (read_thread(getpid(), name) != 'Z')
		return false;
	/* A listing can miss a thread while others end. */
	for (int look = 0; look < 3; look++)
		if (!only_ours_are_listed())
			return false;
	return true;
}
