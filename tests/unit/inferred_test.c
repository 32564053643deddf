/* glibc has tables, so the rules that are inferred for it can be held against them. */
#include "platform/os/elf.h"
#include "platform/os/libc.h"
#include "platform/os/objects.h"
#include "tests/unit/unit.h"
#include "walker/native/cfi.h"
#include "walker/native/image.h"
#include "walker/native/inferred.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

START_TEST(inferred_rules_are_the_compilers)
{
	struct loaded_object libc = objects_holding(libc_address());
	struct guard guard = { .trapped = GUARD_ANYWHERE };
	size_t compared = 0, wrong = 0, unknown = 0;
	struct inferred_table table;
	struct image image;
	struct elf elf;

	ck_assert(image_describe(&guard, libc.start, (uintptr_t)*libc.name, &image));
	ck_assert(elf_read_headers(&elf, open(*libc.name, O_RDONLY | O_CLOEXEC)));

	const Elf64_Shdr *text = elf_section_named(&elf, ".text");

	ck_assert(text &&
		  inferred_build((void *)(libc.start + text->sh_addr), text->sh_size, &table));
	for (const struct inferred_row *each = table.rows; each < table.rows + table.count;
	     each++) {
		struct row row;

		if (cfi_find_row(&guard, libc.start + image.eh_frame_hdr, table.start + each->start,
				 &row) != CFI_FOUND)
			continue;
		ck_assert_ptr_eq(inferred_find(&table, table.start + each->start), each);
		unknown += !each->is_known;
		if (each->is_known && row.state.cfa_register == each->rule.cfa_register) {
			compared++;
			wrong += row.state.cfa_offset != each->rule.cfa_offset;
		}
	}
	ck_assert_uint_gt(compared, 5000);
	/* It has cold parts and assembly, which musl hardly has. */
	ck_assert_uint_lt(wrong, compared / 50);
	ck_assert_uint_lt(unknown, table.count / 10);
	free(table.rows);
	elf_forget(&elf);
}
END_TEST

START_TEST(any_bytes_give_sorted_rows)
{
	static uint8_t code[4096];
	unsigned seed = (unsigned)_i;
	struct inferred_table table;

	for (size_t i = 0; i < sizeof(code); i++)
		code[i] = (uint8_t)rand_r(&seed);
	ck_assert(inferred_build(code, sizeof(code), &table));
	ck_assert_uint_eq(table.rows[0].start, 0);
	for (size_t i = 1; i < table.count; i++)
		ck_assert_uint_gt(table.rows[i].start, table.rows[i - 1].start);
	ck_assert_ptr_null(inferred_find(&table, table.start + sizeof(code)));
	free(table.rows);
}
END_TEST

/* On x86-64, pushes and then a return: a guess fails from each of them, and only at the end. */
START_TEST(guesses_that_all_fail_take_linear_time)
{
	static uint8_t code[60000];
	struct inferred_table table;

	memset(code, 0x55, sizeof(code));
	code[sizeof(code) - 1] = 0xc3;
	ck_assert(inferred_build(code, sizeof(code), &table));
	ck_assert_uint_le(table.count, sizeof(code));
	free(table.rows);
}
END_TEST

void unit_add_tests(TCase *tests)
{
	tcase_add_test(tests, guesses_that_all_fail_take_linear_time);
	tcase_add_test(tests, inferred_rules_are_the_compilers);
	tcase_add_loop_test(tests, any_bytes_give_sorted_rows, 0, 20);
}
