#include "agent/store/journal.h"

#include "agent/store/name.h"
#include "consumer/log/batch.h"
#include "platform/os/descriptors.h"
#include "platform/os/file.h"
#include "pprof/codec.h"
#include "pprof/gzip.h"
#include "pprof/spans.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAGIC "sigwalk journal "
#define HEADER MAGIC "4\n"
/* A writer starts a journal again before it has this size. */
#define MOST_RECOVERED_BYTES ((size_t)48 << 20)

enum {
	RECORD_VERSION = 1,
	RECORD_PROFILE = 8,
	RECORD_ROWS = 9,
};

/* Little-endian. A journal of version 1 has only the size. */
struct record_header {
	uint16_t version;
	uint8_t type, event;
	uint32_t size;
};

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

/* The window so far. Version 3 has its rows after one profile, and the others only profiles. */
struct replay {
	const struct reading *reading;
	struct profile *window;
	struct batch_decoder rows;
};

static int replay_profile(struct replay *replay, const void *bytes, size_t size,
			  struct error *error)
{
	struct profile *later;
	int err = pprof_read_as(bytes, size, replay->reading, &later, error);

	if (err)
		return err;
	if (!replay->window) {
		replay->window = later;
		return 0;
	}
	profile_forget_levels(replay->window);
	err = profile_merge(replay->window, later, error);
	profile_free(later);
	return err;
}

static int replay_records(struct replay *replay, const char *bytes, size_t size,
			  struct error *error)
{
	int version = size >= strlen(HEADER) && bytes[strlen(HEADER) - 1] == '\n'
			      ? bytes[strlen(MAGIC)] - '0'
			      : 0;
	struct record_header header = { RECORD_VERSION, RECORD_PROFILE, 0, 0 };
	size_t header_size = version == 1 ? sizeof(header.size) : sizeof(header);
	int err = 0;

	if (!starts_with(bytes, size, MAGIC))
		return error_set(error, EINVAL,
				 size ? "not a sigwalk journal" : "the journal is empty");
	if (version < 1 || version > 4)
		return error_set(error, EINVAL,
				 "this sigwalk reads only versions 1 to 4 of the journal");
	for (size_t at = strlen(HEADER); !err && size - at > header_size; at += header.size) {
		memcpy((char *)(&header + 1) - header_size, bytes + at, header_size);
		at += header_size;
		/* The writer is in the middle of this record, or died there. */
		if (header.size == 0 || header.size > size - at)
			break;

		bool has_rows = version >= 3 && at > strlen(HEADER) + header_size;

		if (header.version != RECORD_VERSION || header.event >= EVENT_COUNT ||
		    header.type != (has_rows ? RECORD_ROWS : RECORD_PROFILE))
			return error_set(error, EINVAL, "the journal has a damaged record");
		if (has_rows && replay->window)
			err = builder_adopt(&replay->rows.builder, header.event, replay->window,
					    error);
		if (has_rows)
			replay->window = NULL;
		if (!err)
			err = has_rows ? batch_decode(&replay->rows, bytes + at, header.size, error)
				       : replay_profile(replay, bytes + at, header.size, error);
	}
	return err;
}

/* On failure too, `*window` gets what came before the fault, or NULL. */
static int decode_journal(const char *bytes, size_t size, const struct reading *reading,
			  struct profile **window, struct error *error)
{
	struct replay replay = { .reading = reading };
	int err = replay_records(&replay, bytes, size, error);
	struct profile **built = replay.rows.builder.bundle.profiles;

	*window = replay.window;
	for (enum event event = 0; !*window && event < EVENT_COUNT; event++) {
		*window = built[event];
		built[event] = NULL;
	}
	if (*window)
		spans_settle_doubts(*window);
	batch_decoder_clear(&replay.rows);
	return err || *window ? err : error_set(error, EINVAL, "the journal has no whole record");
}

int journal_read(const char *path, struct profile **profile, struct error *error)
{
	char finished[PATH_MAX], *bytes;
	size_t size;
	int err = file_read(path, GZIP_MAX_BYTES, &bytes, &size, error);
	struct error cause;

	*profile = NULL;
	if (!err)
		err = decode_journal(bytes, size, &(struct reading){ 0 }, profile, &cause);
	else if (err == -ENOENT && journal_finished_path(path, finished) &&
		 file_read(finished, GZIP_MAX_BYTES, &bytes, &size, &cause) == 0)
		err = pprof_read(bytes, size, profile, &cause);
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

/* False if the journal stays. */
static bool recover_locked(const char *path, const struct stat *status)
{
	struct timespec times[] = { status->st_atim, status->st_mtim };
	struct reading reading = { .limit = PROFILE_LIMIT_BYTES };
	char finished[PATH_MAX], *bytes;
	struct profile *window;
	struct stat written;
	struct error error;
	size_t size;

	if (!journal_finished_path(path, finished))
		return false;
	/* Files are not synced, so a machine that went down may have left either empty. */
	if (status->st_size == 0 || (stat(finished, &written) == 0 && written.st_size > 0))
		return unlink(path) == 0;
	if (file_read(path, MOST_RECOVERED_BYTES, &bytes, &size, &error))
		return false;

	/* What is too large for a host stays whole for the command. Damage spares what came before.
	 */
	int err = decode_journal(bytes, size, &reading, &window, &error);

	free(bytes);

	bool is_recovered =
		window && (!err || err == -EINVAL) && journal_finish(path, window, &error) == 0;

	/* As old as its journal, so that retention counts from the crash. */
	if (is_recovered)
		utimensat(AT_FDCWD, finished, times, 0);
	profile_free(window);
	return is_recovered;
}

bool journal_recover(const char *path)
{
	/* For writing, as NFS locks no other way. */
	int file = open(path, O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	struct stat status;
	/* A live writer also unlocks a journal, but only after it has lost its name. */
	bool stays_dead = file >= 0 && flock(file, LOCK_EX | LOCK_NB) == 0 &&
			  is_named(file, path, &status) && !recover_locked(path, &status);

	descriptors_close(&file);
	return stays_dead;
}

bool journal_is_intact(const struct journal *journal, const char *path)
{
	struct stat status;

	return journal->is_open && is_named(journal->file, path, &status);
}

/* False sets errno. */
static bool write_record(int fd, int type, enum event event, const struct writer *body)
{
	struct record_header header = { RECORD_VERSION, type, event, (uint32_t)body->size };
	struct writer record = { 0 };

	writer_text(&record, type == RECORD_PROFILE ? HEADER : "");
	writer_put(&record, &header, sizeof(header));
	writer_put(&record, body->bytes, body->size);

	int err = record.err ?: descriptors_write(fd, record.bytes, record.size);

	writer_close(&record);
	errno = -err;
	return !err;
}

static int create(struct journal *journal, const char *path, const struct writer *first,
		  struct error *error)
{
	struct file_draft draft;
	int err = file_begin(&draft, path, error);

	if (err)
		return err;
	flock(draft.fd, LOCK_EX | LOCK_NB);
	/* The duplicate keeps the lock once the draft is closed. */
	journal->is_open = write_record(draft.fd, RECORD_PROFILE, journal->event, first) &&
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
	struct writer first = { 0 };
	/* A window that has just begun holds only its comments. */
	int err = pprof_write(window, &first, profile_info(window)->duration_ns > 0, error);
	struct journal fresh = { .event = event, .first_size = first.size };

	err = err ? error_set(error, ENOMEM, "cannot write %s: out of memory", path)
		  : create(&fresh, path, &first, error);
	writer_close(&first);
	journal_close(journal);
	*journal = fresh;
	return err;
}

int journal_append(struct journal *journal, const char *path, const struct writer *batch,
		   struct error *error)
{
	journal->appended_size += batch->size;
	if (write_record(journal->file, RECORD_ROWS, journal->event, batch))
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
