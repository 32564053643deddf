#include "platform/os/file.h"

#include "platform/base/array.h"
#include "platform/os/clock.h"
#include "platform/os/descriptors.h"
#include "platform/os/proc.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <stdalign.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

enum {
	MAX_LINKS = 40,
	READ_CHUNK = 1 << 16,
};

/* Writes the path of `name` in the directory that holds `path`. */
static bool sibling(char out[PATH_MAX], const char *path, const char *name)
{
	const char *slash = strrchr(path, '/');
	int kept = slash && name[0] != '/' ? (int)(slash - path) + 1 : 0;

	if (snprintf(out, PATH_MAX, "%.*s%s", kept, path, name) < PATH_MAX)
		return true;
	errno = ENAMETOOLONG;
	return false;
}

void file_make_directories(const char *path)
{
	char part[PATH_MAX];

	snprintf(part, sizeof(part), "%s", path);
	for (char *slash = strchr(part + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
		*slash = '\0';
		mkdir(part, 0777);
		*slash = '/';
	}
	mkdir(part, 0777);
}

/* Links in /proc stand for open descriptors, not for the paths that they show. */
static bool is_in_proc(const char *path)
{
	char directory[PATH_MAX];
	struct statfs system;

	return sibling(directory, path, ".") && statfs(directory, &system) == 0 &&
	       system.f_type == PROC_SUPER_MAGIC;
}

/* Finds the path to replace, which need not exist yet, or "" if there is none. Sets errno. */
static bool find_target(const char *path, char target[PATH_MAX])
{
	char link[PATH_MAX] = "", next[PATH_MAX];
	struct stat status;
	/* stat also applies the kernel's rules on whose links may be followed. */
	bool exists = stat(path, &status) == 0;

	if ((!exists && errno != ENOENT) || !sibling(target, "", path))
		return false;
	if (exists && S_ISDIR(status.st_mode)) {
		errno = EISDIR;
		return false;
	}
	for (int links = 0; links < MAX_LINKS; links++) {
		if ((exists && !S_ISREG(status.st_mode)) || is_in_proc(target)) {
			target[0] = '\0';
			return true;
		}

		ssize_t length = readlink(target, link, sizeof(link) - 1);

		if (length < 0)
			return true;
		link[length] = '\0';
		if (!sibling(next, target, link))
			return false;
		memcpy(target, next, sizeof(next));
	}
	errno = ELOOP;
	return false;
}

static bool choose_temporary(struct file_draft *draft)
{
	char name[64];

	snprintf(name, sizeof(name), ".sigwalk-%d-%" PRIx64 ".tmp", gettid(),
		 clock_ns(CLOCK_REALTIME));
	return sibling(draft->temporary, draft->target, name);
}

static int open_in_place(const char *path)
{
	/* Non-blocking at first: a FIFO with no reader is an error, not a wait. */
	int fd = open(path, O_WRONLY | O_APPEND | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);

	if (fd >= 0)
		fcntl(fd, F_SETFL, O_APPEND);
	return fd;
}

static int open_draft(struct file_draft *draft)
{
	char directory[PATH_MAX];
	struct stat older;

	if (!sibling(directory, draft->target, "."))
		return -1;

	/* A file with no name leaves no litter after a kill. Not every file system has them. */
	int fd = access(proc_own("fd").text, X_OK) == 0
			 ? open(directory, O_WRONLY | O_TMPFILE | O_CLOEXEC, 0666)
			 : -1;

	if (fd < 0 && choose_temporary(draft))
		fd = open(draft->temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
	if (fd >= 0 && stat(draft->target, &older) == 0)
		fchmod(fd, older.st_mode & 0777);
	return fd;
}

static int draft_write(void *fd, const char *bytes, size_t size, bool is_last)
{
	(void)is_last;
	return descriptors_write(*(int *)fd, bytes, size);
}

int file_begin(struct file_draft *draft, const char *path, struct error *error)
{
	*draft = (struct file_draft){ .path = path, .fd = -1 };
	if (find_target(path, draft->target))
		draft->fd = draft->target[0] ? open_draft(draft) : open_in_place(path);
	draft->out = (struct writer){ .pass_on = draft_write, .context = &draft->fd };
	return draft->fd < 0 ? error_from_errno(error, "cannot write %s", path) : 0;
}

static bool give_name(struct file_draft *draft)
{
	return choose_temporary(draft) && linkat(AT_FDCWD, proc_path_of(draft->fd).text, AT_FDCWD,
						 draft->temporary, AT_SYMLINK_FOLLOW) == 0;
}

int file_commit(struct file_draft *draft, struct error *error)
{
	bool replaces = draft->target[0];
	int failure = -writer_close(&draft->out);

	errno = failure;

	bool done = !failure && (!replaces || draft->temporary[0] || give_name(draft));

	if (done) {
		/* Some file systems report a failed write only now. */
		done = close(draft->fd) == 0 &&
		       (!replaces || rename(draft->temporary, draft->target) == 0);
		draft->fd = -1;
	}
	if (done)
		return 0;

	int err = error_from_errno(error, "cannot write %s", draft->path);

	file_discard(draft);
	return err;
}

void file_discard(struct file_draft *draft)
{
	draft->out.pass_on = NULL;
	writer_close(&draft->out);
	descriptors_close(&draft->fd);
	if (draft->temporary[0])
		unlink(draft->temporary);
	draft->temporary[0] = '\0';
}

int file_check_writable(const char *path, struct error *error)
{
	struct file_draft draft;

	if (find_target(path, draft.target) && !draft.target[0])
		return access(path, W_OK) ? error_from_errno(error, "cannot write %s", path) : 0;

	int err = file_begin(&draft, path, error);

	if (!err)
		file_discard(&draft);
	return err;
}

int file_list(int folder, void (*found)(const char *name, void *context), void *context)
{
	alignas(struct dirent64) char entries[8192];
	ssize_t size;

	while ((size = getdents64(folder, entries, sizeof(entries))) > 0) {
		for (const char *at = entries; at < entries + size;) {
			const struct dirent64 *entry = (const struct dirent64 *)at;

			found(entry->d_name, context);
			at += entry->d_reclen;
		}
	}
	return size < 0 ? -errno : 0;
}

static int read_all(int fd, size_t limit, char **bytes, size_t *size)
{
	struct stat status;
	size_t capacity = 0, expected = fstat(fd, &status) == 0 ? (size_t)status.st_size : 0;

	while (expected <= limit) {
		if (!array_reserve(*bytes, capacity, expected + READ_CHUNK))
			return -ENOMEM;

		ssize_t got = read(fd, *bytes + *size, capacity - *size);

		if (got == 0)
			return 0;
		if (got < 0 && errno != EINTR)
			return -errno;
		expected = *size += got < 0 ? 0 : (size_t)got;
	}
	return -EFBIG;
}

int file_read(const char *path, size_t limit, char **bytes, size_t *size, struct error *error)
{
	int fd = open(path, O_RDONLY | O_NOCTTY | O_CLOEXEC);

	*bytes = NULL;
	*size = 0;
	if (fd < 0)
		return error_from_errno(error, "cannot read %s", path);

	int err = read_all(fd, limit, bytes, size);

	close(fd);
	if (!err)
		return 0;
	free(*bytes);
	*bytes = NULL;
	if (err == -EFBIG)
		return error_set(error, EFBIG, "%s is larger than the limit of %zu MiB", path,
				 limit >> 20);
	return error_set(error, -err, "cannot read %s: %s", path, strerror(-err));
}
