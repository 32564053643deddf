#include "cli/attach/jvm.h"

#include "cli/attach/hotspot.h"
#include "cli/attach/openj9.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

enum {
	POLL_US = 2000
};

bool jvm_wait_a_little(struct process *process, uint64_t deadline, struct error *error)
{
	usleep(POLL_US);
	return process_refresh(process, error) == 0 && clock_ns(CLOCK_MONOTONIC) < deadline;
}

static bool is_launching(const struct process *process, uint64_t waited_ns)
{
	return process_maps(process, "/libjli.so", NULL, 0) > 0 ||
	       (strcmp(process->name, "java") == 0 && waited_ns < 2 * SECOND);
}

int jvm_check(struct process *process, struct error *error)
{
	uint64_t start = clock_ns(CLOCK_MONOTONIC);
	int mapped;

	while ((mapped = process_maps(process, JVM_LIBRARY, NULL, 0)) == 0 &&
	       is_launching(process, clock_ns(CLOCK_MONOTONIC) - start) &&
	       jvm_wait_a_little(process, start + JVM_TIMEOUT, error))
		;
	if (process_refresh(process, error))
		return -ESRCH;
	if (mapped < 0)
		return error_set(error, EPERM,
				 "cannot look into process %d: run sigwalk as its user (%u), or as "
				 "root with CAP_SYS_PTRACE",
				 process->pid, process->uid);
	if (!mapped)
		return error_set(error, ENOEXEC, "process %d is not a JVM", process->pid);
	return 0;
}

/* At its start OpenJ9 has only a libjvm.so that loads the rest, in or beside a folder j9vm. */
bool jvm_is_openj9(const struct process *process)
{
	char library[PATH_MAX], folder[PATH_MAX + sizeof("root/../j9vm")];

	if (process_maps(process, "/libj9vm", NULL, 0) > 0)
		return true;
	if (process_maps(process, JVM_LIBRARY, library, sizeof(library)) <= 0)
		return false;
	snprintf(folder, sizeof(folder), "root%.*s../j9vm", (int)(basename(library) - library),
		 library);
	return faccessat(process->directory, folder, F_OK, 0) == 0;
}

int jvm_load(struct process *process, int tmp, const char *library, const char *options,
	     struct error *error)
{
	return (jvm_is_openj9(process) ? openj9_attach : hotspot_load)(process, tmp, library,
								       options, error);
}
