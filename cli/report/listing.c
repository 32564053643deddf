#include "cli/report/listing.h"

#include "agent/store/journal.h"
#include "formats/input.h"
#include "platform/base/array.h"
#include "platform/os/clock.h"
#include "pprof/codec.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <zlib.h>

enum {
	HEAD_BYTES = 256
};

/* A window's name is SERVICE.EVENT.PID.TIME.pb.gz, and the service may hold dots. */
static enum event parse_window_name(const char *name, int64_t *start_ns)
{
	for (const char *dot = strchr(name, '.'); dot; dot = strchr(dot + 1, '.')) {
		char event[32], time[16], microseconds[7];
		struct tm parts = { 0 };
		int size = 0;

		if (sscanf(dot, ".%31[^.].%*[0-9].%15[0-9T].%6[0-9]Z.pb.gz%n", event, time,
			   microseconds, &size) != 3 ||
		    !size || dot[size] || !strptime(time, "%Y%m%dT%H%M%S", &parts) ||
		    __builtin_mul_overflow(timegm(&parts) * 1000000 +
						   strtol(microseconds, NULL, 10),
					   MICROSECOND, start_ns))
			continue;
		return event_named(event);
	}
	return EVENT_COUNT;
}

/* Only a window's samples are sure to lie near its stated time: the duration of a merged file
 * leaves out the gaps. */
static void look_for_window(struct listed_file *file)
{
	enum event event = parse_window_name(basename(file->path), &file->window.time_ns);
	gzFile in = event < EVENT_COUNT && file->is_regular ? gzopen(file->path, "re") : NULL;
	char head[HEAD_BYTES];

	file->window_event = EVENT_COUNT;
	if (!in)
		return;
	gzbuffer(in, HEAD_BYTES);

	int size = gzread(in, head, sizeof(head));

	gzclose(in);
	pprof_peek_time(head, size > 0 ? (size_t)size : 0, &file->window);
	if (file->window.duration_ns > 0 && file->window.time_ns > 0)
		file->window_event = event;
}

static int add_file(struct listing *listing, const char *path, const struct stat *status,
		    bool is_in_directory, struct error *error)
{
	struct listed_file file = { .path = strdup(path),
				    .is_in_directory = is_in_directory,
				    .is_regular = S_ISREG(status->st_mode) };

	if (!file.path || !array_reserve(listing->files, listing->capacity, listing->count + 1)) {
		free(file.path);
		return profile_explain(-ENOMEM, error);
	}
	look_for_window(&file);
	listing->files[listing->count++] = file;
	return 0;
}

static int is_listed(const struct dirent *entry)
{
	char finished[PATH_MAX];

	return entry->d_name[0] != '.' && entry->d_type != DT_DIR &&
	       (input_has_ending(entry->d_name) || journal_finished_path(entry->d_name, finished));
}

static int by_name(const struct dirent **a, const struct dirent **b)
{
	return strcmp((*a)->d_name, (*b)->d_name);
}

static int name_against_entry(const void *name, const void *entry)
{
	return strcmp(name, (*(struct dirent *const *)entry)->d_name);
}

/* Zeroed if there is no such file. Reading it then says why. */
static struct stat status_of(const char *path)
{
	struct stat status;

	return path && stat(path, &status) == 0 ? status : (struct stat){ 0 };
}

static int add_directory(struct listing *listing, const char *directory, struct stat output,
			 struct error *error)
{
	struct dirent **entries;
	size_t before = listing->count;
	int count = scandir(directory, &entries, is_listed, by_name), err = 0;

	if (count < 0)
		return error_from_errno(error, "cannot read %s", directory);
	for (int i = 0; i < count && !err; i++) {
		char path[PATH_MAX];

		if (journal_finished_path(entries[i]->d_name, path) &&
		    bsearch(path, entries, (size_t)count, sizeof(*entries), name_against_entry))
			continue;
		snprintf(path, sizeof(path), "%s%s%s", directory,
			 directory[strlen(directory) - 1] == '/' ? "" : "/", entries[i]->d_name);

		struct stat status = status_of(path);

		if (!output.st_mode || status.st_dev != output.st_dev ||
		    status.st_ino != output.st_ino)
			err = add_file(listing, path, &status, true, error);
	}
	while (count--)
		free(entries[count]);
	free(entries);
	if (!err && listing->count == before)
		return error_set(error, ENOENT,
				 "%s holds no profiles (.pb.gz, .pprof, .folded, .jfr)", directory);
	return err;
}

int listing_add(struct listing *listing, const char *path, const char *output, struct error *error)
{
	struct stat status = status_of(strcmp(path, "-") == 0 ? NULL : path);

	return S_ISDIR(status.st_mode) ? add_directory(listing, path, status_of(output), error)
				       : add_file(listing, path, &status, false, error);
}

void listing_clear(struct listing *listing)
{
	for (size_t i = 0; i < listing->count; i++) {
		free(listing->files[i].path);
		profile_free(listing->files[i].kept);
		spans_clear(&listing->files[i].spans);
	}
	free(listing->files);
	*listing = (struct listing){ 0 };
}
