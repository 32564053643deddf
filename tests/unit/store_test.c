#include "agent/store/journal.h"
#include "agent/store/store.h"
#include "consumer/log/batch.h"
#include "consumer/naming.h"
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
static int seconds; /* covered by the rows made so far */

/* What the sink for `dir` holds. A test has one event. */
static struct naming naming;
static struct builder window;
static struct batch_encoder encoder;
static struct profile_info covered;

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

/* Gives the store the rows so far, as the sink does before it writes or starts a journal again. */
static void catch_up(struct store *store)
{
	struct bundle bundle;

	builder_take(&window, &bundle, &error);
	bundle_cover(&bundle, &covered);
	for (enum event event = 0; event < EVENT_COUNT; event++)
		if (bundle.profiles[event])
			store_add(store, event, bundle.profiles[event]);
	covered = (struct profile_info){ 0 };
	batch_encoder_clear(&encoder);
}

static void rotate(struct store *store)
{
	catch_up(store);
	store_rotate(store);
	store_restart_journals(store);
}

static void close_store(struct store *store)
{
	catch_up(store);
	store_close(store);
}

static void add_row(struct row row)
{
	builder_add(&window, naming.dictionary, &row);
	batch_add(&encoder, naming.dictionary, &row);
}

/* The next second, with one unit of every type in each of `stacks` stacks never seen before. */
static void tick(struct store *store, enum event event, int stacks)
{
	struct row row = {
		.time_ms = 1, .event = event, .kind = ROW_CHECKPOINT, .count = 1, .amount = 1
	};
	char name[64];

	naming.dictionary = naming.dictionary ?: dictionary_new(1);
	covered.time_ns = covered.time_ns ?: EPOCH + seconds * (int64_t)SECOND;
	if (!store_has_window(store, event)) {
		struct profile *blank = profile_new_for_event(event, 0);

		blank->info.time_ns = covered.time_ns;
		store_add(store, event, blank);
	}
	covered.duration_ns += SECOND;
	batch_begin(&encoder, &covered, false);
	row.stack =
		dictionary_add(naming.dictionary,
			       (struct entry_parts){ ENTRY_HEADER, (uint32_t[]){ 0 }, 1, "", 0 });
	add_row(row);
	for (int i = 0; i < stacks; i++) {
		snprintf(name, sizeof(name), "f%d_%d_%lx", seconds, i, random());
		row.stack = dictionary_add_stack(naming.dictionary,
						 (uint32_t[]){ naming_class(&naming, name).id }, 1);
		row.kind = ROW_SAMPLE;
		add_row(row);
		row.kind = ROW_LEVEL;
		add_row(row);
	}
	seconds++;
	store_journal(store, event, &encoder.out);
	if (store_needs_restart(store)) {
		catch_up(store);
		store_restart_journals(store);
	}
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
			rotate(store);
		store_sweep(store);
		ck_assert_int_eq(find("a/b/*").samples, 7 * i);
	}
	ck_assert_uint_eq(find("a/b/*.journal").files, 1);
	close_store(store);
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
	close_store(store);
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

	fputs("sigwalk journal 5\n", out);
	fclose(out);
	ck_assert_int_lt(journal_read("x.journal", &profile, &error), 0);
	ck_assert_str_eq(error.text,
			 "x.journal: this sigwalk reads only versions 1 to 4 of the journal");
}
END_TEST

START_TEST(in_use_values_are_those_of_the_last_checkpoint)
{
	struct store *store = open_store(UINT64_MAX);
	int64_t sums[4] = { 0 };

	tick(store, EVENT_ALLOC, 5);
	tick(store, EVENT_ALLOC, 3);
	for (int rotated = 0; rotated < 2; rotated++, rotate(store)) {
		struct profile *profile = read_any(find("a/b/*").last);

		for (uint32_t sample = 1; sample <= profile->samples.count; sample++)
			for (int type = 0; type < 4; type++)
				sums[type] += profile_values_of(profile, sample)[type];
		profile_free(profile);
	}
	ck_assert_int_eq(sums[1], 2 * 8);
	ck_assert_int_eq(sums[3], 2 * 3);
	close_store(store);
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
	close_store(store);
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
		rotate(store);
	}
	close_store(store);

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
	close_store(store);
}
END_TEST

START_TEST(window_that_would_outgrow_its_memory_ends_early)
{
	struct store *store = open_store(UINT64_MAX);

	for (int i = 0; i < 12; i++) {
		tick(store, EVENT_CPU, 1000);
		catch_up(store);
		store_restart_journals(store);
	}
	close_store(store);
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
	rotate(store);
	tick(store, EVENT_CPU, 5);
	setrlimit(RLIMIT_FSIZE, &usual);

	ck_assert_uint_ge(counters.write_failures, 1);
	ck_assert_int_eq(find("a/b/*").samples, 5);
	close_store(store);
	ck_assert_int_eq(find("a/b/*").samples, 15);
}
END_TEST

START_TEST(journal_comes_back_whole_when_its_directory_vanishes)
{
	struct store *store = open_store(UINT64_MAX);

	tick(store, EVENT_CPU, 5);
	nftw("a", remove_entry, 8, FTW_DEPTH | FTW_PHYS);
	/* It looks for its journal once a second. */
	sleep(1);
	tick(store, EVENT_CPU, 5);
	ck_assert_int_eq(find("a/b/*.journal").samples, 10);
	close_store(store);
}
END_TEST

static struct found kill_writer_after(int ticks)
{
	pid_t writer = fork();

	if (writer == 0) {
		for (struct store *store = open_store(UINT64_MAX); ticks--;)
			tick(store, EVENT_CPU, 5);
		raise(SIGKILL);
	}
	waitpid(writer, NULL, 0);
	return find("a/b/*.journal");
}

START_TEST(empty_window_does_not_supersede_its_journal)
{
	char finished[PATH_MAX];

	ck_assert(journal_finished_path(kill_writer_after(2).last, finished));
	create_old(finished);
	store_close(open_store(UINT64_MAX));
	ck_assert_int_eq(find("a/b/*").samples, 10);
	ck_assert_uint_eq(find("a/b/*.journal").files, 0);
}
END_TEST

START_TEST(damaged_journal_is_recovered_up_to_the_damage)
{
	FILE *journal = fopen(kill_writer_after(2).last, "a");

	fwrite("\1\0\11\0\2\0\0\0\377\377", 1, 10, journal);
	fclose(journal);
	store_close(open_store(UINT64_MAX));
	ck_assert_int_eq(find("a/b/*.pb.gz").samples, 10);
}
END_TEST

START_TEST(unreadable_journal_goes_when_empty_or_expired)
{
	const char *empty = "a/b/my_shop.cpu.7.20200101T000000.000000Z.journal";
	const char *foreign = "a/b/my_shop.cpu.8.20200101T000000.000000Z.journal";
	struct store *store = open_store(UINT64_MAX);
	FILE *out = fopen(foreign, "w");

	fputs("sigwalk journal 9\n", out);
	fclose(out);
	fclose(fopen(empty, "w"));
	store_close(store);
	ck_assert_int_ne(access(empty, F_OK), 0);
	ck_assert_int_eq(access(foreign, F_OK), 0);
	create_old(foreign);
	store_close(open_store(UINT64_MAX));
	ck_assert_int_ne(access(foreign, F_OK), 0);
}
END_TEST

void unit_add_tests(TCase *tests)
{
	tcase_add_checked_fixture(tests, enter_home, remove_home);
	tcase_add_test(tests, every_sample_is_in_exactly_one_file_at_every_moment);
	tcase_add_test(tests, journal_cut_anywhere_gives_its_whole_records);
	tcase_add_test(tests, journal_of_another_version_is_refused_by_name);
	tcase_add_test(tests, in_use_values_are_those_of_the_last_checkpoint);
	tcase_add_test(tests, only_the_journal_of_a_dead_run_is_recovered);
	tcase_add_test(tests, retention_deletes_only_the_services_own_windows);
	tcase_add_test(tests, max_size_keeps_the_newest_windows_that_fit);
	tcase_add_test(tests, journal_of_a_long_window_stays_small);
	tcase_add_test(tests, window_that_would_outgrow_its_memory_ends_early);
	tcase_add_test(tests, failed_writes_lose_nothing_once_the_disk_is_back);
	tcase_add_test(tests, journal_comes_back_whole_when_its_directory_vanishes);
	tcase_add_test(tests, empty_window_does_not_supersede_its_journal);
	tcase_add_test(tests, damaged_journal_is_recovered_up_to_the_damage);
	tcase_add_test(tests, unreadable_journal_goes_when_empty_or_expired);
}
