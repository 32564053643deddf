#include "store/journal.h"

#include "os/file.h"
#include "pprof/gzip.h"
#include "store/name.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#define MAGIC "sigwalk journal "
#define HEADER MAGIC "1\n"

bool journal_finished_path(const char *path, char finished[PATH_MAX])
{
	const char *ending = strrchr(path, '.');

	return ending && strcmp(ending, NAME_JOURNAL) == 0 &&
	       snprintf(finished, PATH_MAX, "%.*s" NAME_PROFILE, (int)(ending - path), path) <
		       PATH_MAX;
}

static bool starts_with(const char *bytes, size_t size, const char *text)
{
	return size >= strlen(text) && memcmp(bytes, text, strlen(text)) == 0;
}

static int decode_journal(const char *bytes, size_t size, struct profile **profile,
			  struct error *error)
{
	uint32_t length;

	if (!starts_with(bytes, size, MAGIC))
		return error_set(error, EINVAL, "not a sigwalk journal");
	if (!starts_with(bytes, size, HEADER))
		return error_set(error, EINVAL, "this sigwalk reads only version 1 of the journal");
	for (size_t at = strlen(HEADER); size - at > sizeof(length); at += length) {
		memcpy(&length, bytes + at, sizeof(length));
		length = le32toh(length);
		at += sizeof(length);
		/* The writer is in the middle of this record, or died there. */
		if (length == 0 || length > size - at)
			break;

		int err = chunk_decode_onto(profile, bytes + at, length, 0, error);

		if (err)
			return err;
	}
	return *profile ? 0 : error_set(error, EINVAL, "the journal has no whole record");
}

int journal_read(const char *path, struct profile **profile, struct error *error)
{
	char finished[PATH_MAX], *bytes;
	size_t size;
	int err = file_read(path, GZIP_MAX_BYTES, &bytes, &size, error);
	struct error cause;

	*profile = NULL;
	if (!err)
		err = decode_journal(bytes, size, profile, &cause);
	else if (err == -ENOENT && journal_finished_path(path, finished) &&
		 file_read(finished, GZIP_MAX_BYTES, &bytes, &size, &cause) == 0)
		err = chunk_decode_onto(profile, bytes, size, 0, &cause);
	else
		return err;
	free(bytes);
	if (!err)
		return 0;
	profile_free(*profile);
	*profile = NULL;
	return error_set(error, -err, "%s: %s", path, cause.text);
}

int journal_finish(const char *path, struct profile *window, struct error *error)
{
	char finished[PATH_MAX];
	struct file_draft draft;

	if (!journal_finished_path(path, finished))
		return error_set(error, ENAMETOOLONG, "the path is too long: %s", path);

	/* In memory first, so that the file is open in the host only for a moment. */
	struct chunk *chunk = chunk_encode(window);
	int err = chunk ? file_begin(&draft, finished, error)
			: error_set(error, ENOMEM, "cannot write %s: out of memory", finished);

	if (chunk && !err) {
		writer_put(&draft.out, chunk->bytes, chunk->size);
		err = file_commit(&draft, error);
	}
	free(chunk);
	if (!err)
		unlink(path);
	return err;
}

static bool is_named(const struct fd *file, const char *path, struct stat *status)
{
	return lstat(path, status) == 0 && status->st_dev == file->device &&
	       status->st_ino == file->inode;
}

static void recover_locked(const char *path, const struct stat *status)
{
	struct timespec times[] = { status->st_atim, status->st_mtim };
	char finished[PATH_MAX];
	struct profile *window;
	struct error error;

	if (!journal_finished_path(path, finished))
		return;
	if (access(finished, F_OK) == 0) {
		unlink(path);
	} else if (journal_read(path, &window, &error) == 0) {
		/* As old as its journal, so that retention counts from the crash. */
		if (journal_finish(path, window, &error) == 0)
			utimensat(AT_FDCWD, finished, times, 0);
		profile_free(window);
	}
}

void journal_recover(const char *path)
{
	struct stat status;
	struct fd file;

	/* For writing, as NFS locks no other way. */
	if (fd_adopt(&file, open(path, O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC)) != 0)
		return;
	/* A live writer also unlocks a journal, but only after it has lost its name. */
	if (flock(fd_get(&file), LOCK_EX | LOCK_NB) == 0 && is_named(&file, path, &status))
		recover_locked(path, &status);
	fd_close(&file);
}

bool journal_is_intact(const struct journal *journal, const char *path)
{
	struct stat status;

	return fd_get(&journal->file) >= 0 && is_named(&journal->file, path, &status);
}

/* False sets errno. */
static bool write_record(int fd, const char *prefix, const struct chunk *chunk)
{
	uint32_t length = htole32(chunk->size);
	struct iovec parts[] = { { (char *)prefix, strlen(prefix) },
				 { &length, sizeof(length) },
				 { (void *)chunk->bytes, chunk->size } };

	errno = ENOSPC; /* what a short write means */
	return writev(fd, parts, 3) == (ssize_t)(strlen(prefix) + sizeof(length) + chunk->size);
}

static int create(struct fd *file, const char *path, const struct chunk *first, struct error *error)
{
	struct file_draft draft;
	int err = file_begin(&draft, path, error);

	if (err)
		return err;
	flock(fd_get(&draft.file), LOCK_EX | LOCK_NB);
	/* The duplicate keeps the lock once the draft is closed. */
	if (write_record(fd_get(&draft.file), HEADER, first) &&
	    fd_adopt(file, fcntl(fd_get(&draft.file), F_DUPFD_CLOEXEC, 0)) == 0) {
		err = file_commit(&draft, error);
	} else {
		err = error_from_errno(error, "cannot write %s", path);
		file_discard(&draft);
	}
	if (err)
		fd_close(file);
	return err;
}

int journal_restart(struct journal *journal, const char *path, struct profile *window,
		    struct error *error)
{
	struct chunk *first = chunk_encode(window);
	struct journal fresh = { .first_size = first ? first->size : 0 };
	int err = first ? create(&fresh.file, path, first, error)
			: error_set(error, ENOMEM, "cannot write %s: out of memory", path);

	free(first);
	journal_close(journal);
	*journal = fresh;
	return err;
}

int journal_append(struct journal *journal, const char *path, const struct chunk *slice,
		   struct error *error)
{
	journal->appended_size += slice->size;
	if (write_record(fd_get(&journal->file), "", slice))
		return 0;

	int err = error_from_errno(error, "cannot write %s", path);

	journal_close(journal);
	return err;
}

void journal_close(struct journal *journal)
{
	fd_close(&journal->file);
}
