/* copy.c - `sigwalk copy`, for an image that has no cp. */
#include "cli/arguments.h"
#include "cli/attach/library_files.h"
#include "cli/cli.h"
#include "platform/os/descriptors.h"
#include "platform/os/file.h"
#include "platform/os/proc.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

/* By a new file, since a process may have the old one mapped. */
static int copy_file(int from, const char *folder, const char *name, struct error *error)
{
	char path[PATH_MAX + NAME_MAX];
	struct file_draft draft;

	snprintf(path, sizeof(path), "%s/%s", folder, name);

	int err = file_begin(&draft, path, error);

	if (err)
		return err;
	if (library_files_copy(from, draft.fd) && fchmod(draft.fd, 0755) == 0)
		return file_commit(&draft, error);
	err = error_from_errno(error, "cannot write %s", path);
	file_discard(&draft);
	return err;
}

static int copy_all(const char *library, const char *folder, struct error *error)
{
	int program = open(proc_program().text, O_RDONLY | O_CLOEXEC);
	struct library_files needed;

	file_make_directories(folder);
	library_files_open(&needed, library, true);

	int err = copy_file(program, folder, "sigwalk", error);

	for (size_t i = 0; !err && i < needed.count; i++)
		err = copy_file(needed.files[i].fd, folder, needed.files[i].name, error);
	library_files_close(&needed);
	descriptors_close(&program);
	return err;
}

int command_copy(char **argv)
{
	static const struct syntax syntax = {
		.about = "Usage: sigwalk copy FOLDER\n\n"
			 "Copies the command and its libraries into a folder, side by side, as an "
			 "init\n"
			 "container does for the others in its pod.\n",
		.examples = "  sigwalk copy /sigwalk\n",
		.operands = OPERANDS_ANYWHERE,
	};
	char **folders = arguments_read(&syntax, argv, NULL, NULL);
	char library[PATH_MAX];
	struct error error;

	if (!folders[0] || !*folders[0] || folders[1]) {
		error_set(&error, EINVAL, "name one folder to copy into");
		arguments_refuse(&error);
	}
	return cli_status(
		cli_find_library(library, &error) ?: copy_all(library, folders[0], &error), &error);
}
