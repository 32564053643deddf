#include "agent/store/retention.h"

#include "agent/store/journal.h"
#include "agent/store/name.h"
#include "platform/base/array.h"
#include "platform/os/clock.h"
#include "platform/os/descriptors.h"
#include "platform/os/file.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct file {
	char *path;
	bool is_journal;
	uint64_t size, modified_ns;
};

struct listing {
	struct file *files;
	size_t count, capacity;
};

static int by_age(const void *left, const void *right)
{
	const struct file *a = left, *b = right;

	if (a->modified_ns != b->modified_ns)
		return a->modified_ns < b->modified_ns ? -1 : 1;
	return strcmp(a->path, b->path);
}

static void list_file(struct listing *listing, const char *dir, const char *name, bool is_journal)
{
	struct stat status;
	char *path;

	if (asprintf(&path, "%s/%s", dir, name) < 0)
		return;
	if (lstat(path, &status) != 0 || !S_ISREG(status.st_mode) ||
	    !array_reserve(listing->files, listing->capacity, listing->count + 1)) {
		free(path);
		return;
	}
	listing->files[listing->count++] = (struct file){
		.path = path,
		.is_journal = is_journal,
		.size = status.st_size,
		.modified_ns = status.st_mtim.tv_sec * SECOND + status.st_mtim.tv_nsec,
	};
}

struct search {
	const struct retention *retention;
	bool only_journals;
	struct listing *listing;
};

static void consider(const char *name, void *context)
{
	const struct search *search = context;
	const struct retention *retention = search->retention;
	const char *ending = name_ending(name, retention->clean_service, retention->has_versions);
	bool is_journal = ending && strcmp(ending, NAME_JOURNAL) == 0;

	if (search->only_journals ? is_journal : ending != NULL)
		list_file(search->listing, retention->dir, name, is_journal);
}

/* The service's files, oldest first. */
static struct listing list(const struct retention *retention, bool only_journals)
{
	struct listing listing = { 0 };
	int folder = open(retention->dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (folder >= 0)
		file_list(folder, consider, &(struct search){ retention, only_journals, &listing });
	descriptors_close(&folder);
	if (listing.count)
		qsort(listing.files, listing.count, sizeof(*listing.files), by_age);
	return listing;
}

static void listing_free(struct listing *listing)
{
	for (size_t i = 0; i < listing->count; i++)
		free(listing->files[i].path);
	free(listing->files);
}

static bool has_expired(const struct retention *retention, const struct file *file)
{
	return file->modified_ns + retention->keep_ns < clock_ns(CLOCK_REALTIME);
}

static void recover_journals(const struct retention *retention)
{
	struct listing journals = list(retention, true);

	for (const struct file *file = journals.files;
	     file && file < journals.files + journals.count; file++)
		if (journal_recover(file->path) && has_expired(retention, file))
			unlink(file->path);
	listing_free(&journals);
}

void retention_sweep(const struct retention *retention)
{
	recover_journals(retention);

	struct listing all = list(retention, false);
	uint64_t total = 0;
	size_t newest_window = 0;

	for (size_t i = 0; i < all.count; i++) {
		total += all.files[i].size;
		if (!all.files[i].is_journal)
			newest_window = i;
	}
	for (size_t i = 0; i < all.count; i++) {
		const struct file *file = &all.files[i];
		bool is_excess = total > retention->max_size && i < newest_window;

		if (!file->is_journal && (is_excess || has_expired(retention, file)) &&
		    unlink(file->path) == 0)
			total -= file->size;
	}
	listing_free(&all);
}
