/* unit.h - each *_test.c defines unit_add_tests and becomes a program. */
#pragma once

#include <check.h>

void unit_add_tests(TCase *tests);
