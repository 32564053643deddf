#include "platform/base/array.h"
#include "platform/os/descriptors.h"
#include "platform/os/proc.h"
#include "tests/unit/unit.h"
#include "walker/native/demangle.h"
#include "walker/native/kallsyms.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static const char *const demanglings[][2] = {
	{ "main", "main" },
	{ "work.constprop.0.cold", "work" },
	{ "runtime.main", "runtime.main" },
	{ "_ZN5storm7descendILi3EEEmRKSs", "storm::descend<3>" },
	{ "_ZN7Compile8OptimizeEv.cold", "Compile::Optimize" },
	{ "_ZN4core3fmt5write17h0123456789abcdefE", "core::fmt::write" },
	{ "_ZN4core3fmt5write17h0123456789abcdefE.llvm.123", "core::fmt::write" },
	{ "_ZN39_$LT$mix..Words$u20$as$u20$mix..Job$GT$3run17h0123456789abcdefE",
	  "<mix::Words as mix::Job>::run" },
	{ "_RNvNtCs1234_7mycrate3foo3bar", "mycrate::foo::bar" },
	{ "_Z", "_Z" },
};

START_TEST(names_read_as_they_were_written)
{
	char name[1024];

	demangle(demanglings[_i][0], name, sizeof(name));
	ck_assert_str_eq(name, demanglings[_i][1]);
}
END_TEST

START_TEST(symbol_longer_than_its_name_may_be_is_demangled)
{
	char symbol[DEMANGLE_MAX_SYMBOL], name[1024], *end = stpcpy(symbol, "_Z4workI");

	while (end < symbol + 3000)
		end = stpcpy(end, "3Big");
	stpcpy(end, "Evv");
	demangle(symbol, name, sizeof(name));
	ck_assert_mem_eq(name, "work<Big, Big", 13);
}
END_TEST

static void *demangle_hostile_symbols(void *unused)
{
	static const char *const shapes[][3] = {
		{ "_Z1fI", "P", "iEvv" },    { "_Z1fI", "1aI", "" }, { "_ZN", "1a", "E" },
		{ "_RINvC1a1b", "R", "hE" }, { "_R", "Nv", "C1a" },
	};
	char symbol[DEMANGLE_MAX_SYMBOL], name[1024];

	for (size_t i = 0; i < ARRAY_COUNT(shapes); i++) {
		char *end = stpcpy(symbol, shapes[i][0]);

		while (end < symbol + sizeof(symbol) - 16)
			end = stpcpy(end, shapes[i][1]);
		stpcpy(end, shapes[i][2]);
		demangle(symbol, name, sizeof(name));
		ck_assert_uint_gt(strlen(name), 0);
	}

	/* Each back reference doubles the text. */
	char *end = stpcpy(symbol, "_Z1fI1aIiE");

	for (const char *digit = "123456789ABCDEFGHIJKLMNOPQRSTUVWXY"; *digit; digit++)
		end += sprintf(end, "S0_IS%c_S%c_E", *digit, *digit);
	stpcpy(end, "Evv");
	demangle(symbol, name, sizeof(name));
	ck_assert_uint_eq(strlen(name), sizeof(name) - 1);
	return unused;
}

START_TEST(hostile_symbols_take_little_stack_and_time)
{
	pthread_attr_t attributes;
	pthread_t thread;

	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, 64 << 10);
	ck_assert_int_eq(pthread_create(&thread, &attributes, demangle_hostile_symbols, NULL), 0);
	pthread_join(thread, NULL);
	pthread_attr_destroy(&attributes);
}
END_TEST

static struct kallsyms read_text(const char *text)
{
	int file = memfd_create("kallsyms", 0);
	struct kallsyms table = { 0 };

	ck_assert_int_eq(descriptors_write(file, text, strlen(text)), 0);
	kallsyms_read(&table, proc_path_of(file).text);
	close(file);
	return table;
}

static const char *name_at(const struct kallsyms *table, uint64_t address)
{
	static char name[KALLSYMS_NAME_SIZE];

	return kallsyms_find(table, address, name) ? name : NULL;
}

START_TEST(kernel_names_that_start_alike_come_back_whole)
{
	enum {
		NAMES = 500
	};
	static char names[NAMES][KALLSYMS_NAME_SIZE], text[NAMES * (KALLSYMS_NAME_SIZE + 32)];
	unsigned random = 1;
	char *end = text;

	for (int i = 0; i < NAMES; i++) {
		int length = 1 + rand_r(&random) % (i % 50 < 40 ? 6 : KALLSYMS_NAME_SIZE - 1);

		for (int at = 0; at < length; at++)
			names[i][at] = rand_r(&random) % (2 * length) ? 'a' : 'b';
		end += sprintf(end, "ffffffff81%05x0 t %s\n", i, names[i]);
	}

	struct kallsyms table = read_text(text);

	for (int i = 0; i < NAMES; i++)
		ck_assert_str_eq(name_at(&table, 0xffffffff81000000 + 16 * (uint64_t)i), names[i]);
	kallsyms_clear(&table);
}
END_TEST

START_TEST(kernel_functions_end_where_the_next_symbol_starts)
{
	struct kallsyms table = read_text("0000000000000000 A fixed_percpu_data\n"
					  "ffffffff81000000 T first\n"
					  "ffffffff810000f0 t __cfi_second\n"
					  "ffffffff81000100 t second\n"
					  "ffffffff81000200 D data\n"
					  "ffffffffc0002000 t later\t[module]\n"
					  "ffffffffc0001000 t earlier\t[module]\n");

	ck_assert_ptr_null(name_at(&table, 0xffffffff80ffffff));
	ck_assert_str_eq(name_at(&table, 0xffffffff810000ff), "first");
	ck_assert_str_eq(name_at(&table, 0xffffffff81000100), "second");
	ck_assert_ptr_null(name_at(&table, 0xffffffff81000200));
	ck_assert_str_eq(name_at(&table, 0xffffffffc0001010), "earlier");
	ck_assert_ptr_null(name_at(&table, 0xffffffffd0000000));
	kallsyms_clear(&table);
}
END_TEST

START_TEST(hidden_kernel_addresses_give_no_names)
{
	struct kallsyms table = read_text("0000000000000000 T first\n0000000000000000 t second\n");

	ck_assert_ptr_null(name_at(&table, 0xffffffff81000000));
	kallsyms_clear(&table);
}
END_TEST

void unit_add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, names_read_as_they_were_written, 0, ARRAY_COUNT(demanglings));
	tcase_add_test(tests, symbol_longer_than_its_name_may_be_is_demangled);
	tcase_add_test(tests, hostile_symbols_take_little_stack_and_time);
	tcase_add_test(tests, kernel_functions_end_where_the_next_symbol_starts);
	tcase_add_test(tests, kernel_names_that_start_alike_come_back_whole);
	tcase_add_test(tests, hidden_kernel_addresses_give_no_names);
}
