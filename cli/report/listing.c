#include "cli/report/listing.h"

#include "agent/store/journal.h"
#include "cli/cli.h"
#include "cli/progress.h"
#include "formats/input.h"
#include "platform/base/array.h"
#include "platform/os/clock.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

enum {
	HEAD_BYTES = 256,
	PACKED_HEAD_BYTES = 1024, /* deflate's codes come before the first byte */
	GZIP_WINDOW = MAX_WBITS + 16,
};

struct lister {
	struct listing *listing;
	struct stat output;
	struct intern directories; /* those seen, since links can lead to one twice */
	const struct listing *earlier;
	struct intern earlier_paths; /* numbered as its files are */
	struct error *error;
};

/* A window's name is SERVICE.EVENT.PID.TIME and an ending, and the service may hold dots. */
static enum event parse_window_name(const char *name, int64_t *start_ns, const char **ending)
{
	for (const char *dot = strchr(name, '.'); dot; dot = strchr(dot + 1, '.')) {
		char event[32], time[16], microseconds[7];
		struct tm parts = { 0 };
		int size = 0;

		if (sscanf(dot, ".%31[^.].%*[0-9].%15[0-9T].%6[0-9]Z%n", event, time, microseconds,
			   &size) != 3 ||
		    !size || !strptime(time, "%Y%m%dT%H%M%S", &parts) ||
		    __builtin_mul_overflow(timegm(&parts) * 1000000 +
						   strtol(microseconds, NULL, 10),
					   MICROSECOND, start_ns))
			continue;
		*ending = dot + size;
		return event_named(event);
	}
	return EVENT_COUNT;
}

/* A recording of several events has each one's name between dots in those of its files. */
static enum event event_in_name(const char *name)
{
	enum event event = EVENT_COUNT;
	char part[32];

	for (const char *dot; (dot = strchr(name, '.')); name = dot + 1) {
		snprintf(part, sizeof(part), "%.*s", (int)(dot - name), name);
		if (event_named(part) < EVENT_COUNT)
			event = event_named(part);
	}
	return event;
}

/* Returns how many bytes it could expand. */
static size_t read_head(const char *path, uint8_t head[HEAD_BYTES])
{
	uint8_t packed[PACKED_HEAD_BYTES];
	int file = open(path, O_RDONLY | O_CLOEXEC);
	ssize_t size = file < 0 ? 0 : read(file, packed, sizeof(packed));
	z_stream zlib = {
		.next_in = packed, .avail_in = (uInt)size, .next_out = head, .avail_out = HEAD_BYTES
	};

	if (file >= 0)
		close(file);
	if (size <= 0 || inflateInit2(&zlib, GZIP_WINDOW) != Z_OK)
		return 0;
	while (inflate(&zlib, Z_SYNC_FLUSH) == Z_STREAM_END && zlib.avail_in)
		inflateReset(&zlib); /* another member follows */
	inflateEnd(&zlib);
	return HEAD_BYTES - zlib.avail_out;
}

/* Only a window's samples are sure to lie near its stated time: the duration of a merged file
 * leaves out the gaps. */
static void look_for_window(struct listed_file *file)
{
	const char *name = basename(file->path), *ending = "";
	enum event event = parse_window_name(name, &file->window.info.time_ns, &ending);
	uint8_t head[HEAD_BYTES];

	file->window_event = EVENT_COUNT;
	file->named_event = event < EVENT_COUNT ? event : event_in_name(name);
	if (event == EVENT_COUNT || !file->is_regular || strcmp(ending, ".pb.gz") != 0)
		return;
	pprof_peek(head, read_head(file->path, head), &file->window);
	if (file->window.info.duration_ns > 0 && file->window.info.time_ns > 0)
		file->window_event = event;
}

/* A finished window never changes. */
static const struct listed_file *known_window(const struct lister *lister, const char *path)
{
	uint32_t id = intern_find(&lister->earlier_paths, path, strlen(path));

	return id && lister->earlier && listing_is_window(&lister->earlier->files[id - 1])
		       ? &lister->earlier->files[id - 1]
		       : NULL;
}

static int add_file(struct lister *lister, const char *path, bool is_regular, bool is_in_directory)
{
	struct listing *listing = lister->listing;
	const struct listed_file *known = known_window(lister, path);
	struct listed_file file = { .path = strdup(path),
				    .is_in_directory = is_in_directory,
				    .is_regular = is_regular };

	if (!file.path || !array_reserve(listing->files, listing->capacity, listing->count + 1)) {
		free(file.path);
		return profile_explain(-ENOMEM, lister->error);
	}
	if (known) {
		file.window_event = file.named_event = known->window_event;
		file.window = known->window;
	} else {
		look_for_window(&file);
	}
	listing->files[listing->count++] = file;
	return 0;
}

static int is_visible(const struct dirent *entry)
{
	return entry->d_name[0] != '.';
}

static int by_name(const struct dirent **a, const struct dirent **b)
{
	return strcmp((*a)->d_name, (*b)->d_name);
}

static int name_against_entry(const void *name, const void *entry)
{
	return strcmp(name, (*(struct dirent *const *)entry)->d_name);
}

/* A journal counts until its window is there. */
static bool is_profile(const char *name, struct dirent **entries, size_t count)
{
	char finished[PATH_MAX];

	if (!journal_finished_path(name, finished))
		return input_has_ending(name);
	return !bsearch(finished, entries, count, sizeof(*entries), name_against_entry);
}

/* Zeroed if there is no such file. Reading it then says why. */
static struct stat status_of(const char *path)
{
	struct stat status;

	return path && stat(path, &status) == 0 ? status : (struct stat){ 0 };
}

static bool is_output(const struct lister *lister, const struct stat *status)
{
	return lister->output.st_mode && status->st_dev == lister->output.st_dev &&
	       status->st_ino == lister->output.st_ino;
}

static bool is_new_directory(struct lister *lister, const struct stat *status)
{
	uint64_t key[] = { status->st_dev, status->st_ino };
	uint32_t known = lister->directories.count;

	return intern_add(&lister->directories, key, sizeof(key)) > known;
}

/* NOLINTNEXTLINE(misc-no-recursion): PATH_MAX bounds the depth. */
static int add_directory(struct lister *lister, const char *directory, bool is_inner)
{
	struct dirent **entries;
	int count = scandir(directory, &entries, is_visible, by_name), err = 0;

	if (count < 0) {
		err = error_from_errno(lister->error, "cannot read %s", directory);
		if (!is_inner)
			return err;
		progress_end();
		if (!lister->earlier)
			cli_say("%s; it is left out", lister->error->text);
		return 0;
	}
	for (int i = 0; i < count && !err; i++) {
		bool is_plain = entries[i]->d_type == DT_REG;
		bool counts = is_profile(entries[i]->d_name, entries, (size_t)count);
		char *path;

		if (is_plain && !counts)
			continue;
		if (asprintf(&path, "%s%s%s", directory,
			     directory[strlen(directory) - 1] == '/' ? "" : "/",
			     entries[i]->d_name) < 0) {
			err = profile_explain(-ENOMEM, lister->error);
			break;
		}

		struct stat status = is_plain && !lister->output.st_mode
					     ? (struct stat){ .st_mode = S_IFREG }
					     : status_of(path);

		if (S_ISDIR(status.st_mode))
			err = is_new_directory(lister, &status) ? add_directory(lister, path, true)
								: 0;
		else if (counts && !is_output(lister, &status))
			err = add_file(lister, path, S_ISREG(status.st_mode), true);
		free(path);
	}
	while (count--)
		free(entries[count]);
	free(entries);
	return err;
}

static int add_path(struct lister *lister, const char *path)
{
	struct stat status = status_of(strcmp(path, "-") == 0 ? NULL : path);
	size_t before = lister->listing->count;

	if (!S_ISDIR(status.st_mode))
		return add_file(lister, path, S_ISREG(status.st_mode), false);
	intern_clear(&lister->directories);
	is_new_directory(lister, &status);
	if (!lister->earlier)
		progress_step("listing %s", path);

	int err = add_directory(lister, path, false);

	if (!err && lister->listing->count == before)
		return error_set(lister->error, ENOENT,
				 "%s holds no profiles (.pb.gz, .pprof, .folded, .jfr)", path);
	return err;
}

static int add_paths(struct lister *lister, char *const *paths, size_t count)
{
	int err = 0;

	for (size_t i = 0; i < count && !err; i++)
		err = add_path(lister, paths[i]);
	intern_clear(&lister->directories);
	intern_clear(&lister->earlier_paths);
	return err;
}

int listing_add(struct listing *listing, char *const *paths, size_t count, const char *output,
		struct error *error)
{
	struct lister lister = { .listing = listing, .output = status_of(output), .error = error };

	return add_paths(&lister, paths, count);
}

int listing_renew(struct listing *listing, char *const *paths, size_t count, struct error *error)
{
	struct listing fresh = { 0 };
	struct lister lister = { .listing = &fresh, .earlier = listing, .error = error };

	/* A path that comes twice ends the numbering, and the rest are opened again. */
	for (size_t i = 0; i < listing->count && lister.earlier_paths.count == i; i++)
		intern_add(&lister.earlier_paths, listing->files[i].path,
			   strlen(listing->files[i].path));

	int err = add_paths(&lister, paths, count);

	listing_clear(err ? &fresh : listing);
	if (!err)
		*listing = fresh;
	return err;
}

unsigned listing_events(const struct listing *listing)
{
	unsigned of_windows = 0, of_others = 0;
	bool has_unnamed = false;

	for (size_t i = 0; i < listing->count; i++) {
		const struct listed_file *file = &listing->files[i];

		if (!file->is_in_directory)
			return 0;
		if (file->named_event == EVENT_COUNT)
			has_unnamed = true;
		else
			*(listing_is_window(file) ? &of_windows : &of_others) |=
				EVENT_BIT(file->named_event);
	}
	/* Windows of several events can never be added up, whatever lies beside them. */
	return !has_unnamed || __builtin_popcount(of_windows) > 1 ? of_windows | of_others : 0;
}

void listing_rewind(struct listing *listing)
{
	for (size_t i = 0; i < listing->count; i++) {
		struct listed_file *file = &listing->files[i];

		profile_free(file->kept);
		profile_free(file->early);
		spans_clear(&file->spans);
		file->kept = file->early = NULL;
		file->was_read = file->has_spans = file->is_left_out = false;
	}
}

void listing_clear(struct listing *listing)
{
	listing_rewind(listing);
	for (size_t i = 0; i < listing->count; i++)
		free(listing->files[i].path);
	free(listing->files);
	*listing = (struct listing){ 0 };
}
