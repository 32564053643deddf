#include "consumer/kotlin_lines.h"
#include "platform/base/array.h"
#include "platform/base/jvm_languages.h"
#include "tests/unit/unit.h"

START_TEST(names_are_as_the_programmer_wrote_them)
{
	static const char *const cases[][3] = {
		{ "a.clj", "my_app.core$in_stock_QMARK_.invokeStatic", "my-app.core/in-stock?" },
		{ "a.cljc", "a$__GT_Order$fn__12.invoke", "a/->Order/fn--12" },
		{ "a.clj", "my_app.core__init.load", "my_app.core__init.load" },
		{ "A.scala", "shop.Cart$.$plus$plus$eq", "shop.Cart.++=" },
		{ "A.scala", "scala.$colon$colon.total_$eq", "scala.::.total_=" },
		{ "A.scala", "Cart.$anonfun$plus$1", "Cart.$anonfun$plus$1" },
		{ "A.scala", "Cart.$anonfun$$plus$1", "Cart.$anonfun$+$1" },
		{ "A.scala", "Cart$update.in$u0020stock", "Cart$update.in stock" },
		{ "A.java", "Outer$in_stock$plus.invoke", "Outer$in_stock$plus.invoke" },
	};
	struct writer out = { 0 };

	for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
		languages_print_name(writer_rewind(&out), languages_of_file(cases[i][0]),
				     cases[i][1]);
		ck_assert_str_eq(writer_string(&out), cases[i][2]);
	}
	writer_close(&out);
}
END_TEST

START_TEST(an_inlined_line_is_that_of_its_call)
{
	static const char calls[] = "5#1:20,3\n7#1,2:23\n9:25\n*E\n11#1:26\n";
	static const int lines[][2] = { { 6, 6 },  { 19, 19 }, { 20, 5 }, { 22, 5 },
					{ 23, 7 }, { 24, 7 },  { 25, 9 }, { 26, 26 } };

	for (size_t i = 0; i < ARRAY_COUNT(lines); i++)
		ck_assert_int_eq(kotlin_lines_call_of(calls, lines[i][0]), lines[i][1]);
	ck_assert_int_eq(kotlin_lines_call_of("5#:,", 1), 1);
}
END_TEST

void unit_add_tests(TCase *tests)
{
	tcase_add_test(tests, names_are_as_the_programmer_wrote_them);
	tcase_add_test(tests, an_inlined_line_is_that_of_its_call);
}
