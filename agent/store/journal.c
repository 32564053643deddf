#include "agent/store/journal.h"

#include "agent/store/name.h"
#include "control/wire.h"
#include "platform/os/file.h"
#include "pprof/codec.h"
#include "pprof/gzip.h"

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
#define HEADER MAGIC "2\n"
#define HEADER_1 MAGIC "1\n"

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
	bool is_version_1 = starts_with(bytes, size, HEADER_1);
	struct wire_header header = { WIRE_VERSION, WIRE_PROFILE, 0, 0 };
	/* Version 1 has only the size before each record. */
	size_t header_size = is_version_1 ? sizeof(header.size) : sizeof(header);

	if (!starts_with(bytes, size, MAGIC))
		return error_set(error, EINVAL, "not a sigwalk journal");
	if (!is_version_1 && !starts_with(bytes, size, HEADER))
		return error_set(error, EINVAL,
				 "this sigwalk reads only versions 1 and 2 of the journal");
	for (size_t at = strlen(HEADER); size - at > header_size; at += header.size) {
		memcpy((char *)(&header + 1) - header_size, bytes + at, header_size);
		at += header_size;
		/* The writer is in the middle of this record, or died there. */
		if (header.size == 0 || header.size > size - at)
			break;
		if (header.version != WIRE_VERSION || header.type != WIRE_PROFILE)
			return error_set(error, EINVAL, "the journal has a damaged record");

		int err = chunk_decode_onto(profile, bytes + at, header.size, 0, error);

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

	int err = file_begin(&draft, finished, error);

	if (err)
		return err;
	err = pprof_write(window, &draft.out, true, error);
	if (err) {
		file_discard(&draft);
		return error_set(error, -err, "cannot write %s: %s", finished, strerror(-err));
	}
	err = file_commit(&draft, error);
	if (!err)
		unlink(path);
	return err;
}

static bool is_named(int file, const char *path, struct stat *status)
{
	struct stat named;

	return fstat(file, status) == 0 && lstat(path, &named) == 0 &&
	       named.st_dev == status->st_dev && named.st_ino == status->st_ino;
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
	/* For writing, as NFS locks no other way. */
	int file = open(path, O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	struct stat status;

	/* A live writer also unlocks a journal, but only after it has lost its name. */
	if (file >= 0 && flock(file, LOCK_EX | LOCK_NB) == 0 && is_named(file, path, &status))
		recover_locked(path, &status);
	descriptors_close(&file);
}

bool journal_is_intact(const struct journal *journal, const char *path)
{
	struct stat status;

	return journal->is_open && is_named(journal->file, path, &status);
}

/* False sets errno. */
static bool write_record(int fd, const char *prefix, enum event event, const struct chunk *chunk)
{
	struct wire_header header = { WIRE_VERSION, WIRE_PROFILE, event, (uint32_t)chunk->size };
	struct iovec parts[] = { { (char *)prefix, strlen(prefix) },
				 { &header, sizeof(header) },
				 { (void *)chunk->bytes, chunk->size } };

	errno = ENOSPC; /* what a short write means */
	return writev(fd, parts, 3) == (ssize_t)(strlen(prefix) + sizeof(header) + chunk->size);
}

static int create(struct journal *journal, const char *path, const struct chunk *first,
		  struct error *error)
{
	struct file_draft draft;
	int err = file_begin(&draft, path, error);

	if (err)
		return err;
	flock(draft.fd, LOCK_EX | LOCK_NB);
	/* The duplicate keeps the lock once the draft is closed. */
	journal->is_open = write_record(draft.fd, HEADER, journal->event, first) &&
			   (journal->file = fcntl(draft.fd, F_DUPFD_CLOEXEC, 0)) >= 0;
	if (journal->is_open) {
		err = file_commit(&draft, error);
	} else {
		err = error_from_errno(error, "cannot write %s", path);
		file_discard(&draft);
	}
	if (err)
		journal_close(journal);
	return err;
}

int journal_restart(struct journal *journal, const char *path, enum event event,
		    struct profile *window, struct error *error)
{
	struct chunk *first = chunk_encode(window);
	struct journal fresh = { .event = event, .first_size = first ? first->size : 0 };
	int err = first ? create(&fresh, path, first, error)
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
	if (write_record(journal->file, "", journal->event, slice))
		return 0;

	int err = error_from_errno(error, "cannot write %s", path);

	journal_close(journal);
	return err;
}

void journal_close(struct journal *journal)
{
	if (journal->is_open)
		close(journal->file);
	journal->is_open = false;
}
