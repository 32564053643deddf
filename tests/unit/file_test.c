#include "platform/os/file.h"
#include "tests/unit/unit.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static struct error error;
static struct file_draft draft;
static char path[] = "/tmp/sigwalk-test-XXXXXX";

static void begin_over_an_older_file(void)
{
	int fd = mkstemp(path);

	ck_assert_int_eq(write(fd, "old", 3), 3);
	close(fd);
	ck_assert_int_eq(file_begin(&draft, path, &error), 0);
	writer_text(&draft.out, "new");
}

static void assert_file_holds(const char *expected)
{
	char *bytes;
	size_t size;

	ck_assert_int_eq(file_read(path, 100, &bytes, &size, &error), 0);
	unlink(path);
	ck_assert_uint_eq(size, strlen(expected));
	ck_assert_mem_eq(bytes, expected, size);
	free(bytes);
}

START_TEST(forked_child_does_not_flush_into_a_draft)
{
	begin_over_an_older_file();

	pid_t child = fork();

	if (child == 0) {
		fflush(NULL);
		_exit(0);
	}
	ck_assert_int_eq(waitpid(child, NULL, 0), child);
	ck_assert_int_eq(file_commit(&draft, &error), 0);
	assert_file_holds("new");
}
END_TEST

START_TEST(discarded_draft_leaves_the_older_file)
{
	begin_over_an_older_file();
	file_discard(&draft);
	assert_file_holds("old");
}
END_TEST

void unit_add_tests(TCase *tests)
{
	tcase_add_test(tests, forked_child_does_not_flush_into_a_draft);
	tcase_add_test(tests, discarded_draft_leaves_the_older_file);
}
