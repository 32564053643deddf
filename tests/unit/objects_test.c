#include "platform/os/libc.h"
#include "platform/os/objects.h"
#include "tests/unit/unit.h"

#include <dlfcn.h>

static void assert_agrees_with_loader(const void *address)
{
	struct loaded_object object = objects_holding(address);
	Dl_info place;

	ck_assert(dladdr(address, &place));
	ck_assert_uint_eq(object.start, (uintptr_t)place.dli_fbase);
	ck_assert_uint_gt(object.end, (uintptr_t)address);
	ck_assert_uint_gt(objects_image_holding(address).segment_count, 0);
}

START_TEST(the_program_and_its_libraries_are_found)
{
	static int data;

	assert_agrees_with_loader(&data);
	assert_agrees_with_loader(libc_address());
	ck_assert_uint_eq(objects_program().start, objects_holding(&data).start);
	ck_assert_ptr_null(objects_holding(&(int){ 0 }).name);
	ck_assert_ptr_null(objects_holding(NULL).name);
}
END_TEST

START_TEST(a_library_is_found_only_while_it_is_loaded)
{
	for (int round = 0; round < 3; round++) {
		void *library = _i ? dlmopen(LM_ID_NEWLM, "libresolv.so.2", RTLD_NOW)
				   : dlopen("libBrokenLocale.so.1", RTLD_NOW);
		const void *function =
			dlsym(library, _i ? "ns_initparse" : "__ctype_get_mb_cur_max");

		ck_assert(library && function);
		assert_agrees_with_loader(function);
		dlclose(library);
		ck_assert_ptr_null(objects_holding(function).name);
	}
}
END_TEST

void unit_add_tests(TCase *tests)
{
	tcase_add_test(tests, the_program_and_its_libraries_are_found);
	tcase_add_loop_test(tests, a_library_is_found_only_while_it_is_loaded, 0, 2);
}
