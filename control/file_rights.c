#include "control/file_rights.h"

#include "control/options/table.h"
#include "platform/os/proc.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* NULL unless the option names a file, and was given. */
static const char *path_in(const struct options *options, const struct option_row *row)
{
	const char *path = (const char *)options + row->offset;

	return (row->kind == OPTION_PATH || row->kind == OPTION_PATTERN) && *path ? path : NULL;
}

static bool is_same_file(const struct stat *a, const struct stat *b)
{
	return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

/* Whether an absolute path, as far as it exists, leads to the same file under both roots. */
static bool is_shared(int their_root, const char *path)
{
	struct stat ours, theirs;
	char part[PATH_MAX];

	snprintf(part, sizeof(part), "%s", path);
	while (*part && fstatat(their_root, part + strspn(part, "/"), &theirs, AT_EMPTY_PATH) != 0)
		*strrchr(part, '/') = '\0';
	return *part && stat(part, &ours) == 0 && is_same_file(&ours, &theirs);
}

static void show(struct descriptor_list *shown, int fd)
{
	if (fd >= 0)
		shown->fds[shown->count++] = fd;
}

struct descriptor_list file_rights_gather(const struct options *options, pid_t pid)
{
	struct descriptor_list shown = { 0 };
	int their_root = proc_open_root(pid);
	bool shares_all = true;

	for (const struct option_row *row = option_table; getuid() != 0 && row->name; row++) {
		const char *path = path_in(options, row);

		/* A process that is not dumpable hides its root, and then looks at ours itself. */
		if (path && their_root >= 0 && !is_shared(their_root, path))
			shares_all = false;
		else if (path && row->is_secret)
			show(&shown, open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
	}
	if (!shares_all)
		descriptors_close(&their_root);
	show(&shown, their_root);
	return shown;
}

static bool sees_our_files(const struct ucred *peer, const struct descriptor_list *shown)
{
	int ours = open("/", O_PATH | O_CLOEXEC),
	    theirs = peer->pid ? proc_open_root(peer->pid) : -1;
	bool sees = proc_same_place(ours, theirs);

	for (size_t i = 0; !sees && i < shown->count; i++)
		sees = proc_same_place(ours, shown->fds[i]);
	descriptors_close(&ours);
	descriptors_close(&theirs);
	return sees;
}

/* The same user may have other groups. */
static bool has_read(const struct descriptor_list *shown, const char *path)
{
	struct stat named, opened;

	for (size_t i = 0; i < shown->count; i++)
		if ((fcntl(shown->fds[i], F_GETFL) & (O_PATH | O_ACCMODE)) == O_RDONLY &&
		    fstat(shown->fds[i], &opened) == 0 && stat(path, &named) == 0 &&
		    is_same_file(&named, &opened))
			return true;
	return false;
}

static bool has_otlp_secret(void)
{
	return getenv("OTEL_EXPORTER_OTLP_HEADERS") ||
	       getenv("OTEL_EXPORTER_OTLP_PROFILES_HEADERS") ||
	       getenv("OTEL_EXPORTER_OTLP_CLIENT_KEY") ||
	       getenv("OTEL_EXPORTER_OTLP_PROFILES_CLIENT_KEY");
}

int file_rights_check(const struct options *options, const struct ucred *peer,
		      const struct descriptor_list *shown, struct error *error)
{
	bool sees = sees_our_files(peer, shown);

	for (const struct option_row *row = option_table; row->name; row++) {
		const char *path = path_in(options, row);

		if (path && !sees)
			return error_set(
				error, EACCES,
				"%s names a file, but this client does not see the process's "
				"files: run sigwalk in the process's container, or as root",
				row->name);
		if (path && row->is_secret && peer->uid != 0 && !has_read(shown, path))
			return error_set(error, EACCES, "%s: this client cannot read %s", row->name,
					 path);
	}
	if (!sees && *options->push && getenv(OPTIONS_PUSH_AUTH_VARIABLE))
		return error_set(error, EACCES,
				 "push would send the process's " OPTIONS_PUSH_AUTH_VARIABLE
				 ": run sigwalk in the process's container, or as root");
	if (!sees && *options->otlp && strcmp(options->otlp, "on") != 0 && has_otlp_secret())
		return error_set(error, EACCES,
				 "otlp would use the process's credentials for another server: run "
				 "sigwalk in the process's container, or as root");
	return 0;
}
