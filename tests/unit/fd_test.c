#include "base/fd.h"
#include "tests/unit/unit.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/eventfd.h>
#include <unistd.h>

START_TEST(adopted_descriptor_frees_its_low_number_and_closes_on_exec)
{
	struct fd fd;
	int low = open("/dev/null", O_RDONLY);

	ck_assert_int_eq(fd_adopt(&fd, low), 0);
	ck_assert_int_eq(fcntl(low, F_GETFD), -1);

	int number = fd_get(&fd);

	ck_assert_int_eq(fcntl(number, F_GETFD), FD_CLOEXEC);
	fd_close(&fd);
	ck_assert_int_eq(fcntl(number, F_GETFD), -1);
	ck_assert_int_eq(fd_get(&fd), -1);
}
END_TEST

START_TEST(failed_open_gives_its_errno)
{
	struct fd fd;

	ck_assert_int_eq(fd_adopt(&fd, open("/dev/null/x", O_RDONLY)), -ENOTDIR);
	ck_assert_int_eq(fd_get(&fd), -1);
}
END_TEST

/* Every eventfd has the same inode. */
START_TEST(number_that_the_host_reused_is_left_alone)
{
	struct fd fd;

	ck_assert_int_eq(fd_adopt(&fd, eventfd(0, 0)), 0);

	int number = dup2(eventfd(0, 0), fd_get(&fd));

	ck_assert_int_eq(fd_get(&fd), -1);
	fd_close(&fd);
	ck_assert_int_eq(fcntl(number, F_GETFD), 0);
}
END_TEST

void unit_add_tests(TCase *tests)
{
	tcase_add_test(tests, adopted_descriptor_frees_its_low_number_and_closes_on_exec);
	tcase_add_test(tests, failed_open_gives_its_errno);
	tcase_add_test(tests, number_that_the_host_reused_is_left_alone);
}
