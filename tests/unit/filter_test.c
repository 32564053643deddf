#include "cli/attach/filter.h"
#include "platform/base/array.h"
#include "tests/unit/unit.h"

#include <linux/seccomp.h>
#include <sys/syscall.h>

START_TEST(a_division_that_may_be_by_zero_may_kill)
{
	static const struct sock_filter program[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_getpid, 0, 1),
		BPF_STMT(BPF_ALU | BPF_DIV | BPF_X, 0),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};

	ck_assert(filter_may_kill(program, ARRAY_COUNT(program), SYS_getpid));
	ck_assert(!filter_may_kill(program, ARRAY_COUNT(program), SYS_gettid));
}
END_TEST

void unit_add_tests(TCase *tests)
{
	tcase_add_test(tests, a_division_that_may_be_by_zero_may_kill);
}
