#include "cli/marking.h"

#include "cli/attach/jvm.h"
#include "cli/cli.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#define INSTEAD "start it with -javaagent:sigwalk.jar=span=..."

static bool can_read(const struct process *process, const char *jar)
{
	char inside[PATH_MAX + 8];
	struct error unused;

	snprintf(inside, sizeof(inside), "root%s", jar);
	if (process_become(process, &unused))
		return false;

	bool is_readable = process_differs(process, "ns/mnt") || process_differs(process, "root")
				   ? faccessat(process->directory, inside, R_OK, AT_EACCESS) == 0
				   : faccessat(AT_FDCWD, jar, R_OK, AT_EACCESS) == 0;

	process_unbecome();
	return is_readable;
}

int marking_check(struct process *process, struct error *error)
{
	char jar[PATH_MAX];
	int err = jvm_check(process, error) ?: cli_find_jar(jar, error);

	if (err == -ENOEXEC)
		return error_set(error, EINVAL, "span and spans need a JVM, and process %d is none",
				 process->pid);
	if (!err && jvm_is_openj9(process))
		return error_set(error, ENOTSUP, "a running OpenJ9 cannot be marked: " INSTEAD);
	if (!err && !can_read(process, jar))
		return error_set(error, EACCES,
				 "process %d cannot read %.300s: copy it there, or " INSTEAD,
				 process->pid, jar);
	return err;
}

int marking_begin(struct process *process, const struct options *options, struct error *error)
{
	enum {
		LONGEST_ARGUMENT = 1024 /* of HotSpot's attach mechanism */
	};
	char jar[PATH_MAX], text[LONGEST_ARGUMENT];
	int err = cli_find_jar(jar, error);

	if (err)
		return err;
	if (snprintf(text, sizeof(text), "%s=idle,spans=%s%s%s", jar,
		     options_given(options, "spans") && options->marks_requests ? "on" : "off",
		     *options->marked_methods ? ",span=" : "",
		     options->marked_methods) >= LONGEST_ARGUMENT)
		return error_set(error, E2BIG, "too many methods for one command");

	int tmp = openat(process->directory, "root/tmp", O_PATH | O_DIRECTORY | O_CLOEXEC);

	if (tmp < 0)
		return error_from_errno(error, "cannot open the /tmp of process %d", process->pid);
	err = jvm_load(process, tmp, "instrument", text, error);
	close(tmp);
	return err;
}
