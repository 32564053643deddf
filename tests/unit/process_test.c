#include "platform/os/process.h"
#include "tests/unit/unit.h"

#include <sys/prctl.h>
#include <unistd.h>

START_TEST(a_process_is_told_from_its_parent_in_its_own_proc)
{
	struct process process;
	struct error error;

	prctl(PR_SET_NAME, "a) 1 (b");
	ck_assert_int_eq(process_open(&process, getpid(), &error), 0);
	ck_assert_int_eq(process_search_inner_pid(&process), getpid());
	process_close(&process);
}
END_TEST

void unit_add_tests(TCase *tests)
{
	tcase_add_test(tests, a_process_is_told_from_its_parent_in_its_own_proc);
}
