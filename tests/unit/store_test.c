#include "agent/store/history.h"
#include "agent/store/journal.h"
#include "agent/store/store.h"
#include "platform/os/clock.h"
#include "platform/os/file.h"
#include "pprof/codec.h"
#include "pprof/model.h"
#include "tests/unit/unit.h"

#include <fcntl.h>
#include <ftw.h>
#include <glob.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define EPOCH ((int64_t)(1700000000 * SECOND))
#define LIMIT ((size_t)1 << 20)

static char home[] = "/tmp/sigwalk-store-XXXXXX";
static struct store_counters counters;
static struct error error;
static int seconds; /* covered by the slices made so far */

static void enter_home(void)
{
	ck_assert_ptr_nonnull(mkdtemp(home));
	ck_assert_int_eq(chdir(home), 0);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
	(void)status, (void)type, (void)walk;
	return remove(path);
}

static void remove_home(void)
{
	nftw(home, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

/* The next second, with one unit of every type in each of `stacks` stacks never seen before. */
static struct profile *next_slice(enum event event, int stacks)
{
	struct profile *slice = profile_new_for_event(event, 1);
	char name[64];

	for (int i = 0; i < stacks; i++) {
		snprintf(name, sizeof(name), "f%d_%d_%lx", seconds, i, random());

		struct profile_line line = { .function = profile_function(slice, name, "", "") };
		uint32_t location = profile_location(slice, 0, 0, &line, 1);

		profile_add(slice, &location, 1, NULL, 0, (int64_t[]){ 1, 1, 1, 1 });
	}
	profile_info(slice)->time_ns = EPOCH + seconds++ * (int64_t)SECOND;
	profile_info(slice)->duration_ns = SECOND;
	return slice;
}

static struct store *open_store(uint64_t max_size)
{
	struct store_config config = { .dir = "a/b",
				       .service = "my shop",
				       .keep_ns = 3600 * SECOND,
				       .max_size = max_size,
				       .window_limit = LIMIT,
				       .counters = &counters };
	struct store *store;

	ck_assert_msg(store_open(&config, &store, &error) == 0, "%s", error.text);
	return store;
}

static void tick(struct store *store, enum event event, int stacks)
{
	struct profile *slice = next_slice(event, stacks);
	struct chunk *chunk = chunk_encode(slice);

	store_add(store, event, slice);
	store_journal(store, event, chunk);
	free(chunk);
}

struct found {
	size_t files, bytes;
	int64_t samples;
	char last[PATH_MAX];
};

static struct profile *read_any(const char *path)
{
	char finished[PATH_MAX], *bytes;
	struct profile *profile;
	size_t size;

	if (journal_finished_path(path, finished)) {
		ck_assert_msg(journal_read(path, &profile, &error) == 0, "%s", error.text);
		return profile;
	}
	ck_assert_int_eq(file_read(path, SIZE_MAX, &bytes, &size, &error), 0);
	ck_assert_msg(pprof_read(bytes, size, &profile, &error) == 0, "%s", error.text);
	free(bytes);
	return profile;
}

static struct found find(const char *pattern)
{
	struct found found = { 0 };
	struct stat status;
	glob_t paths;

	glob(pattern, 0, NULL, &paths);
	for (; found.files < paths.gl_pathc; found.files++) {
		struct profile *profile = read_any(paths.gl_pathv[found.files]);

		snprintf(found.last, sizeof(found.last), "%s", paths.gl_pathv[found.files]);
		ck_assert_int_eq(stat(found.last, &status), 0);
		found.bytes += status.st_size;
		found.samples += profile_totals(profile).samples;
		profile_free(profile);
	}
	globfree(&paths);
	return found;
}

static void create_old(const char *path)
{
	ck_assert_int_eq(close(open(path, O_CREAT | O_WRONLY, 0600)), 0);
	utimensat(AT_FDCWD, path, (struct timespec[]){ { .tv_sec = 1 }, { .tv_sec = 1 } }, 0);
}

START_TEST(every_sample_is_in_exactly_one_file_at_every_moment)
{
	struct store *store = open_store(UINT64_MAX);
	char name[PATH_MAX];

	for (int i = 1; i <= 10; i++) {
		tick(store, EVENT_CPU, 7);
		if (i % 3 == 0)
			store_rotate(store);
		store_sweep(store);
		ck_assert_int_eq(find("a/b/*").samples, 7 * i);
	}
	ck_assert_uint_eq(find("a/b/*.journal").files, 1);
	store_close(store);
	ck_assert_uint_eq(find("a/b/*").files, 4);
	snprintf(name, sizeof(name), "a/b/my_shop.cpu.%d.20231114T221329.000000Z.pb.gz", getpid());
	ck_assert_int_eq(find(name).samples, 7);
}
END_TEST

START_TEST(journal_cut_anywhere_gives_its_whole_records)
{
	struct store *store = open_store(UINT64_MAX);
	size_t ends[3];

	for (int i = 0; i < 3; i++) {
		tick(store, EVENT_CPU, 5);
		ends[i] = find("a/b/*").bytes;
	}

	struct found journal = find("a/b/*");

	for (size_t size = ends[2]; size >= ends[0]; size--) {
		ck_assert_int_eq(truncate(journal.last, size), 0);
		ck_assert_int_eq(find("a/b/*").samples,
				 5 + 5 * (size >= ends[1]) + 5 * (size >= ends[2]));
	}
	store_close(store);
	/* A reader that listed the journal just before the window ended. */
	struct profile *whole = read_any(journal.last);

	ck_assert_int_eq(profile_totals(whole).samples, 15);
	profile_free(whole);
}
END_TEST

START_TEST(journal_of_another_version_is_refused_by_name)
{
	FILE *out = fopen("x.journal", "w");
	struct profile *profile;

	fputs("sigwalk journal 3\n", out);
	fclose(out);
	ck_assert_int_lt(journal_read("x.journal", &profile, &error), 0);
	ck_assert_str_eq(error.text,
			 "x.journal: this sigwalk reads only versions 1 and 2 of the journal");
}
END_TEST

START_TEST(in_use_values_are_those_of_the_last_slice)
{
	struct store *store = open_store(UINT64_MAX);
	int64_t sums[4] = { 0 };

	tick(store, EVENT_ALLOC, 5);
	tick(store, EVENT_ALLOC, 3);
	for (int rotated = 0; rotated < 2; rotated++, store_rotate(store)) {
		struct profile *profile = read_any(find("a/b/*").last);

		for (uint32_t sample = 1; sample <= profile->samples.count; sample++)
			for (int type = 0; type < 4; type++)
				sums[type] += profile_values_of(profile, sample)[type];
		profile_free(profile);
	}
	ck_assert_int_eq(sums[1], 2 * 8);
	ck_assert_int_eq(sums[3], 2 * 3);
	store_close(store);
}
END_TEST

START_TEST(only_the_journal_of_a_dead_run_is_recovered)
{
	pid_t writer = fork();

	if (writer == 0) {
		struct store *store = open_store(UINT64_MAX);

		tick(store, EVENT_CPU, 5);
		tick(store, EVENT_CPU, 5);
		raise(SIGSTOP);
	}
	waitpid(writer, NULL, WUNTRACED);
	store_close(open_store(UINT64_MAX));

	int64_t while_alive = find("a/b/*.journal").samples;

	kill(writer, SIGKILL);
	waitpid(writer, NULL, 0);
	ck_assert_int_eq(while_alive, 10);
	store_close(open_store(UINT64_MAX));
	ck_assert_int_eq(find("a/b/*.pb.gz").samples, 10);
	ck_assert_uint_eq(find("a/b/*").files, 1);
}
END_TEST

START_TEST(retention_deletes_only_the_services_own_windows)
{
	static const char *const foreign[] = {
		"a/b/notes.pb.gz",
		"a/b/my_shop.cpu.pb.gz",
		"a/b/my_shop2.cpu.7.20200101T000000.000000Z.pb.gz",
		"a/b/my_shop.gpu.7.20200101T000000.000000Z.pb.gz",
		"a/b/my_shop.cpu.7.20200101T000000.000000Z.pb.gz.bak",
		"a/b/my_shop.cpu.7.20200101T000000.000000Z.html",
	};
	const char *earlier = "a/b/my_shop.wall.7.20200101T000000.000000Z.pb.gz";
	const char *link = "a/b/my_shop.lock.7.20200101T000000.000000Z.pb.gz";
	struct store *store = open_store(1);

	for (size_t i = 0; i < sizeof(foreign) / sizeof(*foreign); i++)
		create_old(foreign[i]);
	create_old(earlier);
	ck_assert_int_eq(symlink("notes.pb.gz", link), 0);
	store_close(store);
	for (size_t i = 0; i < sizeof(foreign) / sizeof(*foreign); i++)
		ck_assert_msg(access(foreign[i], F_OK) == 0, "%s", foreign[i]);
	ck_assert_int_eq(access(link, F_OK), 0);
	ck_assert_int_ne(access(earlier, F_OK), 0);
}
END_TEST

START_TEST(max_size_keeps_the_newest_windows_that_fit)
{
	struct store *store = open_store(10000);

	for (int i = 0; i < 30; i++) {
		tick(store, EVENT_CPU, 50);
		store_rotate(store);
	}
	store_close(store);

	struct found found = find("a/b/*");

	ck_assert_uint_le(found.bytes, 10000);
	ck_assert_uint_gt(found.bytes, 8000);
	ck_assert_ptr_nonnull(strstr(found.last, "T221349."));
}
END_TEST

START_TEST(journal_of_a_long_window_stays_small)
{
	struct store *store = open_store(8000);

	for (int i = 0; i < 200; i++)
		tick(store, EVENT_CPU, i == 0);
	ck_assert_uint_lt(find("a/b/*").bytes, 2000);
	store_close(store);
}
END_TEST

START_TEST(window_that_would_outgrow_its_memory_ends_early)
{
	struct store *store = open_store(UINT64_MAX);

	for (int i = 0; i < 12; i++)
		tick(store, EVENT_CPU, 1000);
	store_close(store);
	ck_assert_uint_gt(counters.files_written, 1);
	ck_assert_int_eq(find("a/b/*").samples, 12000);
}
END_TEST

START_TEST(failed_writes_lose_nothing_once_the_disk_is_back)
{
	struct store *store = open_store(UINT64_MAX);
	struct rlimit usual;

	signal(SIGXFSZ, SIG_IGN);
	getrlimit(RLIMIT_FSIZE, &usual);
	tick(store, EVENT_CPU, 5);

	/* Check reports through a file, so nothing is asserted while the limit holds. */
	setrlimit(RLIMIT_FSIZE, &(struct rlimit){ 10, usual.rlim_max });
	tick(store, EVENT_CPU, 5);
	store_rotate(store);
	tick(store, EVENT_CPU, 5);
	setrlimit(RLIMIT_FSIZE, &usual);

	ck_assert_uint_ge(counters.write_failures, 1);
	ck_assert_int_eq(find("a/b/*").samples, 5);
	store_close(store);
	ck_assert_int_eq(find("a/b/*").samples, 15);
}
END_TEST

START_TEST(journal_comes_back_whole_when_its_directory_vanishes)
{
	struct store *store = open_store(UINT64_MAX);

	tick(store, EVENT_CPU, 5);
	nftw("a", remove_entry, 8, FTW_DEPTH | FTW_PHYS);
	tick(store, EVENT_CPU, 5);
	ck_assert_int_eq(find("a/b/*.journal").samples, 10);
	store_close(store);
}
END_TEST

static void remember(struct history *history, int slices, int stacks)
{
	for (int i = 0; i < slices; i++) {
		struct profile *slice = next_slice(EVENT_CPU, stacks);
		struct chunk *chunk = chunk_encode(slice);

		history_add(history, chunk, LIMIT);
		free(chunk);
		profile_free(slice);
	}
}

static int64_t samples_in_last(const struct history *history, int span)
{
	struct chunk_queue chunks = { 0 };
	struct profile *profile = NULL;

	ck_assert(
		history_since(history, EPOCH + (seconds - span) * (int64_t)SECOND, false, &chunks));
	for (; chunks.oldest; chunk_queue_drop(&chunks))
		chunk_decode_onto(&profile, chunks.oldest->bytes, chunks.oldest->size, 0, &error);

	int64_t samples = profile_totals(profile).samples;

	profile_free(profile);
	return samples;
}

START_TEST(history_is_exact_for_two_minutes_and_close_beyond)
{
	struct history history = { 0 };

	remember(&history, 600, 1);
	ck_assert_int_eq(samples_in_last(&history, 3), 3);
	ck_assert_int_eq(samples_in_last(&history, 120), 120);
	ck_assert_int_le(llabs(samples_in_last(&history, 310) - 310), 15);
	ck_assert_int_eq(samples_in_last(&history, 9000), 600);
	history_clear(&history);
}
END_TEST

START_TEST(history_forgets_what_is_over_an_hour_old)
{
	struct history history = { 0 };

	for (int minute = 0; minute < 100; minute++, seconds += 59)
		remember(&history, 1, 1);
	ck_assert_int_le(llabs(samples_in_last(&history, 9000) - 63), 2);
	history_clear(&history);
}
END_TEST

void unit_add_tests(TCase *tests)
{
	tcase_add_checked_fixture(tests, enter_home, remove_home);
	tcase_add_test(tests, every_sample_is_in_exactly_one_file_at_every_moment);
	tcase_add_test(tests, journal_cut_anywhere_gives_its_whole_records);
	tcase_add_test(tests, journal_of_another_version_is_refused_by_name);
	tcase_add_test(tests, in_use_values_are_those_of_the_last_slice);
	tcase_add_test(tests, only_the_journal_of_a_dead_run_is_recovered);
	tcase_add_test(tests, retention_deletes_only_the_services_own_windows);
	tcase_add_test(tests, max_size_keeps_the_newest_windows_that_fit);
	tcase_add_test(tests, journal_of_a_long_window_stays_small);
	tcase_add_test(tests, window_that_would_outgrow_its_memory_ends_early);
	tcase_add_test(tests, failed_writes_lose_nothing_once_the_disk_is_back);
	tcase_add_test(tests, journal_comes_back_whole_when_its_directory_vanishes);
	tcase_add_test(tests, history_is_exact_for_two_minutes_and_close_beyond);
	tcase_add_test(tests, history_forgets_what_is_over_an_hour_old);
}
