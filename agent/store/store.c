#include "agent/store/store.h"

#include "agent/store/journal.h"
#include "agent/store/name.h"
#include "agent/store/retention.h"
#include "platform/os/file.h"
#include "platform/os/outage.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#define JOURNAL_SLACK_BYTES ((uint64_t)16 << 20)
#define NAME_CHECK_PERIOD SECOND

struct window {
	struct profile *profile;	     /* NULL between windows */
	char path[PATH_MAX + NAME_MAX + 16]; /* of its journal */
	struct journal journal;
	bool has_missed; /* its journal lacks rows, so nothing more can be appended */
	uint64_t next_name_check;
};

struct store {
	char dir[PATH_MAX], clean_service[128];
	struct retention retention;
	size_t window_limit;
	struct store_counters *counters;
	struct window windows[EVENT_COUNT];
	uint64_t next_retry, next_sweep;
	struct outage write_outage, dir_outage;
};

static int prepare_directory(const char *dir, struct error *error)
{
	struct stat status;

	file_make_directories(dir);
	if (stat(dir, &status) != 0) {
		/* Says why it could not be made, rather than that it is missing. */
		mkdir(dir, 0777);
		return error_from_errno(error, "dir: cannot create %s", dir);
	}
	if (!S_ISDIR(status.st_mode))
		return error_set(error, ENOTDIR, "dir: %s is not a directory", dir);
	if (faccessat(AT_FDCWD, dir, R_OK | W_OK | X_OK, AT_EACCESS) != 0)
		return error_from_errno(error, "dir: cannot write to %s", dir);
	return 0;
}

int store_open(const struct store_config *config, struct store **opened, struct error *error)
{
	struct store *store = calloc(1, sizeof(*store));

	if (!store)
		return error_set(error, ENOMEM, "out of memory");

	int err = prepare_directory(config->dir, error);

	if (err) {
		free(store);
		return err;
	}
	snprintf(store->dir, sizeof(store->dir), "%s", config->dir);
	name_clean_service(store->clean_service, sizeof(store->clean_service), config->service);
	store->retention = (struct retention){ .dir = store->dir,
					       .clean_service = store->clean_service,
					       .keep_ns = config->keep_ns,
					       .max_size = config->max_size,
					       .has_versions = config->has_versions };
	store->window_limit = config->window_limit;
	store->counters = config->counters;
	*opened = store;
	return 0;
}

static void restore_directory(struct store *store)
{
	struct error error;

	if (access(store->dir, F_OK) == 0 || errno != ENOENT)
		return;
	file_make_directories(store->dir);
	if (access(store->dir, F_OK) == 0) {
		error_set(&error, ENOENT, "the directory %.400s vanished", store->dir);
		outage_report(&store->dir_outage, error.text, "it has been made again");
	}
}

static uint64_t cpu_now(void)
{
	return clock_ns(CLOCK_THREAD_CPUTIME_ID);
}

/* When the work done since `cpu_before` may be repeated, so that it takes 1% of a core at most. */
static uint64_t next_turn(uint64_t cpu_before)
{
	return clock_ns(CLOCK_MONOTONIC) + 100 * (cpu_now() - cpu_before);
}

/* Each attempt encodes the whole window, which grows for as long as the disk fails. */
static void report_failure(struct store *store, uint64_t cpu_before, const struct error *error)
{
	store->counters->write_failures++;
	store->next_retry = next_turn(cpu_before);
	outage_report(&store->write_outage, error->text, "samples wait in memory until that works");
}

static bool is_blank(const struct window *window)
{
	return profile_info(window->profile)->duration_ns == 0;
}

static void save_window(struct store *store, struct window *window)
{
	uint64_t cpu_before = cpu_now();
	struct error error;

	if (!window->profile || is_blank(window))
		return;
	restore_directory(store);
	if (journal_finish(window->path, window->profile, &error) != 0) {
		report_failure(store, cpu_before, &error);
		return;
	}
	store->counters->files_written++;
	journal_close(&window->journal);
	profile_free(window->profile);
	window->profile = NULL;
}

static bool may_retry(const struct store *store)
{
	return clock_ns(CLOCK_MONOTONIC) >= store->next_retry;
}

static void open_window(struct window *window, const struct store *store, enum event event,
			struct profile *first)
{
	char stem[NAME_MAX], *end = stpcpy(window->path, store->dir);

	name_stem(stem, sizeof(stem), store->clean_service, event, profile_info(first)->time_ns);
	snprintf(end, sizeof(window->path) - PATH_MAX, "/%s" NAME_JOURNAL, stem);
	profile_set_limit(first, store->window_limit);
	window->profile = first;
}

void store_add(struct store *store, enum event event, struct profile *part)
{
	struct window *window = &store->windows[event];
	struct error error;

	/* Its name stays, since a journal may have it. */
	if (window->profile && is_blank(window)) {
		profile_free(window->profile);
		window->profile = part;
		return;
	}
	if (window->profile && may_retry(store) &&
	    profile_memory(window->profile) + profile_memory(part) > store->window_limit)
		save_window(store, window);
	if (!window->profile) {
		open_window(window, store, event, part);
		return;
	}
	profile_forget_levels(window->profile);
	if (profile_merge(window->profile, part, &error) != 0)
		report_failure(store, cpu_now(), &error);
	profile_free(part);
}

bool store_has_window(const struct store *store, enum event event)
{
	return store->windows[event].profile;
}

/* A long window is much smaller added up than as rows. Waiting for the journal to treble keeps that
 * work in proportion to the samples. */
static bool is_bloated(const struct store *store, const struct journal *journal)
{
	uint64_t slack = MIN(JOURNAL_SLACK_BYTES, store->retention.max_size / 8);

	return journal->appended_size > 2 * journal->first_size + slack;
}

static bool has_lost_its_name(struct window *window)
{
	uint64_t now = clock_ns(CLOCK_MONOTONIC);

	if (now < window->next_name_check)
		return false;
	window->next_name_check = now + NAME_CHECK_PERIOD;
	return !journal_is_intact(&window->journal, window->path);
}

static void restart_journal(struct store *store, enum event event)
{
	struct window *window = &store->windows[event];
	uint64_t cpu_before = cpu_now();
	struct error error;

	window->has_missed = !may_retry(store);
	if (window->has_missed)
		return;
	restore_directory(store);
	window->has_missed =
		journal_restart(&window->journal, window->path, event, window->profile, &error);
	if (window->has_missed)
		report_failure(store, cpu_before, &error);
}

void store_journal(struct store *store, enum event event, const struct writer *batch)
{
	struct window *window = &store->windows[event];
	struct error error;

	window->has_missed |= !window->profile || !batch || batch->err;
	if (!window->has_missed && !window->journal.is_open)
		restart_journal(store, event);
	if (window->has_missed)
		return;
	if (journal_append(&window->journal, window->path, batch, &error))
		report_failure(store, cpu_now(), &error);
	window->has_missed = !window->journal.is_open || is_bloated(store, &window->journal) ||
			     has_lost_its_name(window);
}

bool store_needs_restart(const struct store *store)
{
	for (enum event event = 0; event < EVENT_COUNT; event++)
		if (store->windows[event].has_missed)
			return may_retry(store);
	return false;
}

void store_restart_journals(struct store *store)
{
	for (enum event event = 0; event < EVENT_COUNT; event++) {
		struct window *window = &store->windows[event];

		window->has_missed = false;
		/* A blank window gets its journal with its first rows. */
		if (window->profile && !is_blank(window))
			restart_journal(store, event);
	}
}

static void save_windows(struct store *store)
{
	for (enum event event = 0; event < EVENT_COUNT; event++)
		save_window(store, &store->windows[event]);
}

void store_rotate(struct store *store)
{
	if (may_retry(store))
		save_windows(store);
}

void store_sweep(struct store *store)
{
	uint64_t cpu_before = cpu_now();

	if (clock_ns(CLOCK_MONOTONIC) < store->next_sweep)
		return;
	retention_sweep(&store->retention);
	store->next_sweep = next_turn(cpu_before);
}

void store_close(struct store *store)
{
	save_windows(store);
	retention_sweep(&store->retention);
	for (enum event event = 0; event < EVENT_COUNT; event++) {
		journal_close(&store->windows[event].journal);
		profile_free(store->windows[event].profile);
	}
	free(store);
}
