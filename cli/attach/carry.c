#include "cli/attach/carry.h"

#include "control/channel.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static bool can_load_in_place(const struct process *process, const char *library)
{
	struct error unused;

	if (process_differs(process, "ns/mnt") || process_differs(process, "root") ||
	    process_become(process, &unused))
		return false;

	bool is_readable = faccessat(AT_FDCWD, library, R_OK, AT_EACCESS) == 0;

	process_unbecome();
	return is_readable;
}

static int copy_file(const struct library_file *file, int tmp, const char *folder,
		     struct error *error)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/%s", folder, file->name);

	int copy = openat(tmp, path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0500);
	int err = copy >= 0 && library_files_copy(file->fd, copy)
			  ? 0
			  : error_from_errno(error, "cannot copy %s to the process's /tmp",
					     file->name);

	if (copy >= 0)
		close(copy);
	return err;
}

/* As the process's user, so that a link planted in its /tmp leads nowhere that it cannot go. */
static int copy_kit(const struct process *process, int tmp, const struct carry *carry,
		    struct error *error)
{
	int err = process_become(process, error);

	if (!err && mkdirat(tmp, carry->folder, 0700) != 0)
		err = error_from_errno(error, "cannot write to the /tmp of process %d",
				       process->pid);
	for (size_t i = 0; !err && i < carry->needed.count; i++)
		err = copy_file(&carry->needed.files[i], tmp, carry->folder, error);
	process_unbecome();
	return err;
}

int carry_library(const struct process *process, int tmp, const char *library, bool with_plugin,
		  struct carry *carry, struct error *error)
{
	char secret[CHANNEL_SECRET_SIZE];

	*carry = (struct carry){ 0 };
	if (can_load_in_place(process, library)) {
		snprintf(carry->path, sizeof(carry->path), "%s", library);
		return 0;
	}

	if (tmp < 0)
		return error_set(
			error, ENOENT,
			"process %d can neither see the library nor has a /tmp to copy it to",
			process->pid);

	int err = channel_secret(secret, error);

	if (err)
		return err;
	snprintf(carry->folder, sizeof(carry->folder), "sigwalk-%s", secret);
	snprintf(carry->path, sizeof(carry->path), "/tmp/%s/" LIBRARY_FILES_MAIN, carry->folder);
	library_files_open(&carry->needed, library, with_plugin);
	err = copy_kit(process, tmp, carry, error);
	library_files_close(&carry->needed);
	return err;
}

void carry_remove(const struct process *process, int tmp, struct carry *carry)
{
	struct error unused;

	if (!*carry->folder || process_become(process, &unused))
		return;

	int folder = openat(tmp, carry->folder, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

	if (folder >= 0) {
		for (size_t i = 0; i < carry->needed.count; i++)
			unlinkat(folder, carry->needed.files[i].name, 0);
		close(folder);
	}
	unlinkat(tmp, carry->folder, AT_REMOVEDIR);
	process_unbecome();
	*carry->folder = '\0';
}
