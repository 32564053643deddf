#include "tests/unit/unit.h"

int main(int argc, char **argv)
{
	Suite *suite = suite_create(argc > 0 ? argv[0] : "unit");
	TCase *tests = tcase_create("unit");

	/* Only to end a hang: a loaded machine must not fail a test. */
	tcase_set_timeout(tests, 120);
	unit_add_tests(tests);
	suite_add_tcase(suite, tests);

	SRunner *runner = srunner_create(suite);

	srunner_run_all(runner, CK_NORMAL);

	int failed = srunner_ntests_failed(runner);

	srunner_free(runner);
	return failed != 0;
}
