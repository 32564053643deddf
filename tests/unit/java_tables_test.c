/* The consumer's names and tables, against a code cache that the test lays out itself. */
#include "consumer/methods.h"
#include "platform/base/array.h"
#include "platform/base/java_names.h"
#include "platform/os/clock.h"
#include "tests/unit/unit.h"
#include "walker/hotspot/layout.h"
#include "walker/map_cache.h"
#include "walker/tables.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static struct methods known;

static const char *const class_names[][2] = {
	{ "java/util/Map$Entry", "java.util.Map$Entry" },
	{ "a/B$$Lambda$12", "a.B$$Lambda" },
	{ "a/B$$Lambda$7+0x0000000800c03000", "a.B$$Lambda" },
	{ "a/B$$Lambda+0x000000001f040438", "a.B$$Lambda" },
	{ "java/lang/invoke/LambdaForm$MH+0x00007f0e60003898", "java.lang.invoke.LambdaForm$MH" },
	{ "a/B$$Lambda$7.0x0000000800c03000", "a.B$$Lambda" },
	{ "a/B$$Lambda$7/1831932724", "a.B$$Lambda" },
	{ "a/12", "a.12" },
	{ "jdk/proxy2/$Proxy31", "jdk.proxy.$Proxy" },
	{ "sun/reflect/GeneratedMethodAccessor4", "sun.reflect.GeneratedMethodAccessor" },
	{ "sun/security/provider/SHA2$SHA256", "sun.security.provider.SHA2$SHA256" },
	{ "a/Outer$1", "a.Outer$1" },
	{ "a/\xed\xa0\xbd\xed\xb8\x80", "a.\xf0\x9f\x98\x80" },
};

START_TEST(class_names_are_the_same_in_every_run)
{
	struct writer out = { 0 };

	names_print_class(&out,
			  (struct byte_slice){ class_names[_i][0], strlen(class_names[_i][0]) });
	ck_assert_str_eq(writer_string(&out), class_names[_i][1]);

	/* Another profiler prints the class as it is, and a diff must find it to be the same. */
	char *theirs = strdup(_i + 1 < (int)ARRAY_COUNT(class_names) ? class_names[_i][0]
								     : class_names[_i][1]);

	for (char *slash; (slash = strchr(theirs, '/'));)
		*slash = '.';
	names_make_stable(theirs);
	names_make_stable(out.bytes);
	ck_assert_str_eq(theirs, out.bytes);
	free(theirs);
	writer_close(&out);
}
END_TEST

START_TEST(java_strings_become_utf8)
{
	struct writer out = { 0 };

	names_print_string(&out, (struct byte_slice){ "caf\xe9", 4 }, false);
	names_print_string(&out, (struct byte_slice){ "\x3d\xd8\x00\xde\x3d\xd8", 6 }, true);
	ck_assert_str_eq(writer_string(&out), "caf\xc3\xa9\xf0\x9f\x98\x80\xef\xbf\xbd");
	writer_close(&out);
}
END_TEST

static struct fake_nmethod {
	uint8_t used, unused[7];
	uint32_t compile_id;
	char code[100];
} nmethod;

static struct method *learn(uintptr_t address, const char *class, uint64_t name_hashes)
{
	/* Line 10 from bci 0, as a long entry; then two short ones: 12 from 4, and 13 from 9. */
	static const uint8_t lines[] = { 255, 0, 20, 4 << 3 | 2, 5 << 3 | 1 };
	struct method_copy *copy = calloc(1, sizeof(*copy) + 128);

	*copy = (struct method_copy){ .print = { .method = address, .name_hashes = name_hashes },
				      .class_size = strlen(class),
				      .name_size = 3,
				      .signature_size = 3,
				      .file_size = 6,
				      .lines_size = sizeof(lines) };
	memcpy(copy->bytes + snprintf(copy->bytes, 100, "%srun()VA.java", class), lines,
	       sizeof(lines));

	struct method *method = methods_learn(&known, copy);

	free(copy);
	return method;
}

static void nothing_to_drain(void *unused)
{
	(void)unused;
}

static void sweep_at(uint64_t minutes)
{
	methods_sweep(&known, minutes * 60 * SECOND);
	rcu_reclaim(nothing_to_drain, NULL);
}

START_TEST(a_method_keeps_its_names_and_lines_when_its_address_is_reused)
{
	struct method *first = learn(0x1000, "p/First", 1);

	ck_assert_ptr_eq(learn(0x1000, "p/First", 1), first);
	ck_assert_str_eq(learn(0x1000, "p/Other", 2)->name, "p.Other.run");
	ck_assert_str_eq(first->name, "p.First.run");
	ck_assert_str_eq(first->file, "p/A.java");
	ck_assert_int_eq(methods_line_of(first, 3), 10);
	ck_assert_int_eq(methods_line_of(first, 4), 12);
	ck_assert_int_eq(methods_line_of(first, 200), 13);
	rcu_reclaim(nothing_to_drain, NULL);
	ck_assert_uint_eq(known.by_id.count, 1);
}
END_TEST

START_TEST(methods_are_found_when_the_index_has_no_room)
{
	const uintptr_t end = (uintptr_t)2 * METHOD_INDEX_LINES * METHOD_INDEX_WAYS * 8;
	size_t wrong = 0;

	for (uintptr_t address = 8; address < end; address += 8)
		learn(address, "p/First", 1);
	for (uintptr_t address = 8; address < end; address += 16)
		learn(address, "p/Other", 2);
	for (uintptr_t address = 8; address < end; address += 8) {
		const struct method_entry *entry = method_table_get(address);

		wrong += !entry || entry->print.name_hashes != (address % 16 ? 2 : 1);
	}
	ck_assert_uint_eq(wrong, 0);
	for (int minute = 1; minute <= 3; minute++)
		sweep_at(minute);
	for (uintptr_t address = 8; address < end; address += 8)
		wrong += method_table_get(address) || method_index_line_of(address)->left_out;
	ck_assert_uint_eq(wrong, 0);
}
END_TEST

START_TEST(entries_last_as_long_as_their_code_and_no_longer)
{
	struct trace_site found = { .pc = (uintptr_t)&nmethod.code[50],
				    .nmethod = (uintptr_t)&nmethod.compile_id,
				    .compile_id = 7,
				    .frame_size = 48 };
	struct scope scope = { learn(0x1000, "p/First", 1), 4 };
	struct map_answer answer;

	hotspot.code.start = (uintptr_t)&nmethod;
	hotspot.block_size = offsetof(struct fake_nmethod, compile_id);
	nmethod = (struct fake_nmethod){ .used = 1, .compile_id = 7 };
	methods_learn_site(&known, &found, (struct chain){ &scope, 1, false });
	for (int minute = 1; minute <= 4; minute++)
		sweep_at(minute);
	ck_assert(map_cache_find(found.pc, SITE_SAFEPOINT, &answer));
	ck_assert_uint_eq(answer.frame_size, 48);
	ck_assert_ptr_eq(methods_get_site(&known, answer.id)->scopes[0].method, scope.method);

	nmethod.compile_id = 8;
	ck_assert(!map_cache_find(found.pc, SITE_SAFEPOINT, &answer));
	nmethod = (struct fake_nmethod){ .used = 0, .compile_id = 7 };
	ck_assert(!map_cache_find(found.pc, SITE_SAFEPOINT, &answer));
	sweep_at(5);
	sweep_at(6);
	ck_assert_uint_eq(known.sites.count, 0);
	ck_assert_uint_eq(known.by_id.count, 0);
	ck_assert(methods_take_ids_freed(&known));
}
END_TEST

void unit_add_tests(TCase *tests)
{
	static struct walker_tables tables;

	walker_tables_use(&tables, NULL);
	tcase_add_loop_test(tests, class_names_are_the_same_in_every_run, 0,
			    ARRAY_COUNT(class_names));
	tcase_add_test(tests, java_strings_become_utf8);
	tcase_add_test(tests, a_method_keeps_its_names_and_lines_when_its_address_is_reused);
	tcase_add_test(tests, methods_are_found_when_the_index_has_no_room);
	tcase_add_test(tests, entries_last_as_long_as_their_code_and_no_longer);
}
