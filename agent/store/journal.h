/* journal.h - keeps the open window on disk, so that it outlives a killed host.
 *
 * STEM.journal stands in for STEM.pb.gz until that is written. Its writer holds an flock on it.
 * docs/reference/formats.md has the format. Context: thread. */
#pragma once

#include "platform/base/writer.h"
#include "pprof/profile.h"

#include <limits.h>

/* True if `path` is named like a journal; `finished` is then the file that supersedes it. Whoever
 * lists a directory skips a journal whose finished file is in that same listing. */
bool journal_finished_path(const char *path, char finished[PATH_MAX]);

/* Reads a live or dead journal, or the finished file if the window has ended meanwhile. The error
 * names the path. */
int journal_read(const char *path, struct profile **profile, struct error *error);

/* Writes `window` as the journal's finished file, then deletes the journal if there is one. */
int journal_finish(const char *path, struct profile *window, struct error *error);

/* Turns the journal into its finished file, within a host's memory. True if it stays although its
 * writer is dead, since it cannot be read. */
bool journal_recover(const char *path);

/* A zeroed journal is closed. */
struct journal {
	bool is_open;
	int file;
	enum event event;
	size_t first_size, appended_size;
};

/* False if it is closed, or its file is gone. */
bool journal_is_intact(const struct journal *journal, const char *path);

/* Replaces the journal with one that holds `window`. Failure leaves it closed. */
int journal_restart(struct journal *journal, const char *path, enum event event,
		    struct profile *window, struct error *error);

/* Appends a batch of rows. Failure leaves it closed, as nothing may follow a torn record. */
int journal_append(struct journal *journal, const char *path, const struct writer *batch,
		   struct error *error);

void journal_close(struct journal *journal);
