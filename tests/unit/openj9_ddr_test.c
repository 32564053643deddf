#include "tests/unit/unit.h"
#include "walker/openj9/layout.h"

#include <string.h>

static uint32_t words[4096];
static char strings[32768];
static uint8_t file[sizeof(words) + sizeof(strings)];
static size_t word_count = 5, strings_size, file_size;
static uint32_t *structure;

static uint32_t put_string(const char *text)
{
	uint16_t length = (uint16_t)strlen(text);
	size_t at = strings_size;

	memcpy(strings + at, &length, sizeof(length));
	strings_size = (size_t)(stpcpy(strings + at + sizeof(length), text) - strings);
	return (uint32_t)at;
}

static void put_structure(const char *name, uint32_t size)
{
	structure = memcpy(words + word_count, (uint32_t[5]){ put_string(name), 0, size }, 20);
	word_count += 5;
}

static void put_member(const char *name, uint32_t first, uint32_t second, bool is_constant)
{
	memcpy(words + word_count, (uint32_t[]){ put_string(name), first, second }, 12);
	word_count += 3;
	structure[3 + is_constant]++;
}

static struct ddr finish(void)
{
	size_t size = word_count * sizeof(*words);
	struct ddr ddr;

	memcpy(words, (uint32_t[]){ 1, 1 | 8 << 8, (uint32_t)size - 20, (uint32_t)strings_size },
	       16);
	memcpy(mempcpy(file, words, size), strings, strings_size);
	file_size = size + strings_size;
	ck_assert(ddr_open(&ddr, file, file_size));
	return ddr;
}

static struct ddr small_file(void)
{
	put_structure("J9VMThreadLocal", 8);
	put_member("sp", 0, 4, false);
	put_structure("J9VMThread", 2400);
	put_member("spare", 0, 24, false);
	put_member("sp", 0, 32, false);
	put_member("WIDE", 7, 1, true);
	return finish();
}

START_TEST(sizes_offsets_and_constants_are_found_by_their_whole_names)
{
	struct ddr ddr = small_file();
	uint64_t value;

	ck_assert(ddr_find(&ddr, "J9VMThread", NULL, &value) && value == 2400);
	ck_assert(ddr_find(&ddr, "J9VMThread", "sp", &value) && value == 32);
	ck_assert(ddr_find(&ddr, "J9VMThread", "WIDE", &value) && value == 0x100000007);
	ck_assert(ddr_find(&ddr, "J9VMThreadLocal", "sp", &value) && value == 4);
	ck_assert(!ddr_find(&ddr, "J9VMThread", "s", &value));
	ck_assert(!ddr_find(&ddr, "J9VM", NULL, &value));
}
END_TEST

START_TEST(a_file_that_is_cut_or_of_another_kind_is_refused)
{
	struct ddr ddr = small_file();

	for (size_t size = 0; size < file_size; size++)
		ck_assert(!ddr_open(&ddr, file, size));
	file[5] = 4;
	ck_assert(!ddr_open(&ddr, file, file_size));
	file[5] = 8;
	file[0] = 2;
	ck_assert(!ddr_open(&ddr, file, file_size));
}
END_TEST

START_TEST(counts_and_names_that_lead_outside_find_nothing)
{
	uint64_t value;

	small_file();
	words[word_count - 6] = UINT32_MAX;

	struct ddr ddr = finish();

	ck_assert(!ddr_find(&ddr, "J9VMThread", "sp", &value));
	structure[3] = UINT32_MAX;
	ddr = finish();
	ck_assert(!ddr_find(&ddr, "J9VMThread", NULL, &value));
}
END_TEST

static const struct row {
	const char *structure, *name;
} rows[] = {
#define NEED(member, structure, name) { structure, name },
#define MAYBE(...)
#define EITHER(member, one, other, name) { other, name },
#include "walker/openj9/layout.def"
};

static struct ddr file_without(const char *missing)
{
	size_t count = sizeof(rows) / sizeof(*rows);

	for (size_t i = 0; i < count; i++) {
		if (ddr_find((struct ddr[]){ finish() }, rows[i].structure, NULL, &(uint64_t){ 0 }))
			continue;
		put_structure(rows[i].structure, 16);
		for (size_t k = i; k < count; k++)
			if (strcmp(rows[k].structure, rows[i].structure) == 0 &&
			    strcmp(rows[k].name, missing) != 0)
				put_member(rows[k].name, 0,
					   strcmp(rows[k].name, "j2iFrame") == 0 ? 600 : 8, false);
	}
	return finish();
}

START_TEST(the_layout_is_the_files_and_may_lack_what_older_builds_do)
{
	struct ddr ddr = file_without("nothing");
	struct error error;

	ck_assert_int_eq(openj9_read_layout(&ddr, &error), 0);
	ck_assert_uint_eq(openj9.thread_j2i_frame, 600);
	ck_assert_uint_eq(openj9.method_size, 16);
	ck_assert_uint_eq(openj9.loop_arg0, 8);
	ck_assert_uint_eq(openj9.thread_continuation, 0);
}
END_TEST

START_TEST(what_is_needed_and_missing_is_named)
{
	struct ddr ddr = file_without("j2iFrame");
	struct error error;

	ck_assert_int_ne(openj9_read_layout(&ddr, &error), 0);
	ck_assert_ptr_nonnull(strstr(error.text, "J9VMThread.j2iFrame"));
}
END_TEST

void unit_add_tests(TCase *tests)
{
	tcase_add_test(tests, sizes_offsets_and_constants_are_found_by_their_whole_names);
	tcase_add_test(tests, a_file_that_is_cut_or_of_another_kind_is_refused);
	tcase_add_test(tests, counts_and_names_that_lead_outside_find_nothing);
	tcase_add_test(tests, the_layout_is_the_files_and_may_lack_what_older_builds_do);
	tcase_add_test(tests, what_is_needed_and_missing_is_named);
}
