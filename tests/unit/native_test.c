/* Libraries that come and go, change on disk, or are laid out oddly; and walks from garbage. */
#include "platform/base/array.h"
#include "platform/os/libc.h"
#include "platform/os/objects.h"
#include "tests/unit/native_walk.h"
#include "tests/unit/unit.h"
#include "walker/native/libunwind.h"
#include "walker/native/modules.h"
#include "walker/native/tables.h"
#include "walker/rcu.h"
#include "walker/tables.h"

#include ARCH_HEADER(tests/toolchain.h)

#include <dirent.h>
#include <dlfcn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static char folder[] = "/tmp/sigwalk-native-XXXXXX";
static struct walk walk;

__attribute__((format(printf, 1, 2))) static void shell(const char *format, ...)
{
	char *command;
	va_list arguments;

	va_start(arguments, format);
	ck_assert_int_gt(vasprintf(&command, format, arguments), 0);
	va_end(arguments);
	ck_assert_msg(system(command) == 0, "failed: %s", command);
	free(command);
}

static void enter_folder(void)
{
	static struct walker_tables tables;

	walker_tables_use(&tables, NULL);
	ck_assert(libunwind_load());
	ck_assert(mkdtemp(folder) && chdir(folder) == 0);
	ck_assert_int_eq(native_start(), 0);
}

static void remove_folder(void)
{
	shell("rm -r %s", folder);
}

/* entry calls the static function `name`, whose frame has `bytes`, which calls back. */
static void build(const char *file, const char *name, int bytes, const char *flags)
{
	shell("echo '__attribute__((noinline)) static void %s(void (*f)(char *)) "
	      "{ char b[%d]; f(b); } "
	      "void entry(void (*f)(char *)) { %s(f); __asm__ volatile(\"\"); }' | "
	      "cc -O1 -shared -fPIC -xc - -o built %s && mv built %s",
	      name, bytes, name, flags, file);
}

__attribute__((noinline)) static void take_walk(char *unused)
{
	ucontext_t context;

	(void)unused;
	getcontext(&context);
	walk_from(&context, &walk);
}

static void *load_and_walk(const char *path)
{
	void *library = dlopen(path, RTLD_NOW);

	ck_assert_msg(library, "%s", dlerror());
	((void (*)(void (*)(char *)))dlsym(library, "entry"))(take_walk);
	ck_assert_int_eq(walk.end, NATIVE_ROOT);
	return library;
}

static const char *name_of(const struct native_frame *frame)
{
	static struct native_symbol symbol;

	native_symbolize(frame, &symbol);
	return symbol.name;
}

/* Frame 1 is in the static function, and frame 2 in entry. */
static struct native_frame frame_number(size_t number)
{
	struct native_frame frames[MAX_FRAMES];

	ck_assert_uint_eq(walk_read(&walk, frames), walk.depth);
	return frames[number];
}

static const char *name_at(size_t number)
{
	struct native_frame frame = frame_number(number);

	return name_of(&frame);
}

static const char *const linkings[] = {
	"",
	"-Wl,--build-id=none",
	"-fuse-ld=lld",
	"-Wl,-z,noseparate-code,-z,max-page-size=0x10000",
	ARCH_PROTECTED_LINKING,
};

START_TEST(reused_address_gives_the_new_librarys_rules_and_names)
{
	const char *names[] = { "alpha", "omega" };
	uintptr_t last_pc = 0;
	int reuses = 0;

	build("alpha.so", "alpha", 24, linkings[_i]);
	build("omega.so", "omega", 88, linkings[_i]);
	for (int round = 0; round < 24; round++) {
		char path[32];

		snprintf(path, sizeof(path), "./%s.so", names[round % 2]);

		void *library = load_and_walk(path);

		ck_assert_str_eq(name_at(1), names[round % 2]);
		ck_assert_str_eq(name_at(2), "entry");
		reuses += walk.frames[1].pc == last_pc;
		last_pc = walk.frames[1].pc;
		dlclose(library);
	}
	ck_assert_int_gt(reuses, 0);
}
END_TEST

START_TEST(tables_answer_once_the_consumer_has_seen_the_misses)
{
	build("lib.so", "alpha", 24, "");
	for (int round = 0; round < 3; round++) {
		load_and_walk("./lib.so");
		ck_assert_int_eq(walk.word_count == walk.depth, round == 2);
		frame_number(0);
	}
}
END_TEST

START_TEST(library_linked_without_an_index_is_given_one)
{
	build("lib.so", "alpha", 24, "-Wl,--no-eh-frame-hdr");
	load_and_walk("./lib.so");
	frame_number(0);
	for (int round = 0; round < 2; round++) {
		load_and_walk("./lib.so");
		ck_assert_int_eq(walk.word_count == walk.depth, round == 1);
		ck_assert_str_eq(name_at(1), "alpha");
	}
}
END_TEST

START_TEST(mapping_places_the_frame_in_the_file)
{
	unsigned char in_file[8];

	build("lib.so", "alpha", 24, linkings[_i]);
	load_and_walk("./lib.so");

	struct native_frame frame = frame_number(1);
	FILE *file = fopen(frame.module->path, "r");

	ck_assert(frame.module->path[0] == '/' && file);
	ck_assert(frame.module->start <= frame.address && frame.address < frame.module->limit);
	fseek(file, (long)(frame.address - frame.module->start + frame.module->file_offset),
	      SEEK_SET);
	ck_assert_uint_eq(fread(in_file, sizeof(in_file), 1, file), 1);
	ck_assert_mem_eq(in_file, (void *)frame.address, sizeof(in_file));
	fclose(file);
	shell("test \"$(readelf -n lib.so | sed -n 's/.*Build ID: //p')\" = '%s'",
	      frame.module->build_id);
}
END_TEST

START_TEST(frames_of_one_function_have_one_start)
{
	build("alpha.so", "alpha", 24, "");

	void *library = load_and_walk("./alpha.so");
	struct native_frame inner = frame_number(1), outer = frame_number(2);
	struct native_frame earlier = { inner.module, inner.address - 1 };

	ck_assert_uint_eq(native_function_start(&outer), (uintptr_t)dlsym(library, "entry"));
	ck_assert_uint_lt(native_function_start(&inner), earlier.address);
	ck_assert_uint_eq(native_function_start(&inner), native_function_start(&earlier));
	ck_assert_uint_ne(native_function_start(&inner), native_function_start(&outer));
}
END_TEST

START_TEST(stripped_function_of_a_lasting_library_is_named_once)
{
	build("lib.so", "alpha", 24, "-s");

	void *library = load_and_walk("./lib.so");

	native_read_ahead((uintptr_t)dlsym(library, "entry"));

	struct native_frame frame = frame_number(1), earlier = { frame.module, frame.address - 1 };
	char name[64];

	snprintf(name, sizeof(name), "%.60s", name_of(&frame));
	ck_assert_ptr_nonnull(strstr(name, "lib.so+0x"));
	ck_assert_uint_eq(native_function_start(&earlier) -
				  objects_holding((void *)frame.address).start,
			  strtoul(strchr(name, '+') + 1, NULL, 16));
	ck_assert_str_eq(name_of(&earlier), name);
}
END_TEST

START_TEST(stripped_function_goes_by_its_library_and_address)
{
	build("lib.so", "alpha", 24, linkings[_i]);
	shell("cp lib.so whole.so && strip lib.so");
	load_and_walk("./lib.so");
	shell("test '%s' = lib.so+0x$(nm whole.so | sed -n 's/^0*\\(.*\\) t alpha/\\1/p')",
	      name_at(1));
	ck_assert_str_eq(name_at(2), "entry");
}
END_TEST

START_TEST(debug_file_is_found_by_build_id_and_must_have_it)
{
	build("lib.so", "alpha", 24, "-Wl,--build-id=0xabcdef0123456789");
	build("other.so", "omega", 24, "-Wl,--build-id=0xab00000000000000");
	shell("mkdir -p debug/.build-id/ab && objcopy --only-keep-debug lib.so alpha.debug && "
	      "cp alpha.debug debug/.build-id/ab/cdef0123456789.debug && "
	      "cp alpha.debug debug/.build-id/ab/00000000000000.debug && strip lib.so other.so");
	setenv("SIGWALK_DEBUG_DIR", "debug", 1);
	load_and_walk("./lib.so");
	ck_assert_str_eq(name_at(1), "alpha");
	load_and_walk("./other.so");
	ck_assert_ptr_nonnull(strstr(name_at(1), "other.so+0x"));
}
END_TEST

static const char *const changes[] = {
	"rm lib.so",
	"mv new.so lib.so",
	"rm lib.so && mkfifo lib.so",
	"head -c 5000 lib.so >short && mv short lib.so",
};

/* Root can still open the old file. Anyone else has what the image in memory exports. */
START_TEST(file_changed_under_a_loaded_library_lends_no_names)
{
	build("lib.so", "alpha", 24, linkings[_i % 2]);
	build("new.so", "omega", 88, linkings[_i % 2]);
	load_and_walk("./lib.so");
	frame_number(0);
	shell("%s", changes[_i / 2]);
	if (strcmp(name_at(1), "alpha") != 0)
		ck_assert_ptr_nonnull(strstr(name_at(1), "lib.so+0x"));
	ck_assert_str_eq(name_at(2), "entry");
}
END_TEST

START_TEST(unloaded_library_is_named_from_its_own_file_only)
{
	build("lib.so", "alpha", 24, "");
	build("gone.so", "delta", 24, "");
	dlclose(load_and_walk("./lib.so"));
	ck_assert_str_eq(name_at(1), "alpha");
	dlclose(load_and_walk("./gone.so"));
	build("gone.so", "omega", 88, "");
	ck_assert_ptr_nonnull(strstr(name_at(1), "gone.so+0x"));
}
END_TEST

/* Touching the library's pages now would raise SIGBUS, also in its destructors, hence _exit. */
START_TEST(library_truncated_in_place_does_not_fault_the_consumer)
{
	build("lib.so", "alpha", 24, "");
	load_and_walk("./lib.so");
	frame_number(0);
	load_and_walk("./lib.so");
	ck_assert_int_eq(truncate("lib.so", 0), 0);
	ck_assert_ptr_nonnull(strstr(name_at(1), "lib.so+0x"));
	remove_folder();
	_exit(0);
}
END_TEST

START_TEST(large_string_table_overwritten_later_lends_no_names)
{
	for (int i = 0; i < 2; i++)
		shell("seq 4000 | sed 's/.*/a_long_name_to_fill_the_string_table_%s_&: ret/' >%d.s",
		      i ? "new" : "old", i);
	build("lib.so", "alpha", 24, "-xassembler 0.s -Wl,-z,noexecstack");
	build("new.so", "omega", 88, "-xassembler 1.s -Wl,-z,noexecstack");
	dlclose(load_and_walk("./lib.so"));
	ck_assert_str_eq(name_at(2), "entry");
	shell("cat new.so >lib.so");
	ck_assert_ptr_nonnull(strstr(name_at(1), "lib.so+0x"));
	ck_assert_str_eq(name_at(2), "entry");
}
END_TEST

START_TEST(plt_stub_is_named_after_its_target)
{
	static const char *const flags[] = { "", "-fuse-ld=lld", ARCH_PROTECTED_LINKING };
	unsigned long address;

	shell("echo 'int getpid(void); int other(void) { return getpid(); }' >other.c");
	shell("cc -O1 -shared -fPIC other.c %s -o plt.so && objdump -d plt.so | "
	      "sed -n 's/ <getpid@plt>:$//p' >address",
	      flags[_i]);

	FILE *file = fopen("address", "r");
	void *library = dlopen("./plt.so", RTLD_NOW);
	Dl_info place;
	ucontext_t context = { 0 };

	ck_assert(file && fscanf(file, "%lx", &address) == 1);
	fclose(file);
	ck_assert(library && dladdr(dlsym(library, "other"), &place));
	context_registers(&context)[SAVED_PC] =
		(saved_register)place.dli_fbase + (saved_register)address;
	walk_from(&context, &walk);
	ck_assert_str_eq(name_at(0), "getpid@plt");
}
END_TEST

START_TEST(vdso_has_names)
{
	void *vdso = dlopen("linux-vdso.so.1", RTLD_NOW | RTLD_NOLOAD);
	ucontext_t context = { 0 };

	context_registers(&context)[SAVED_PC] = (saved_register)dlsym(vdso, ARCH_VDSO_SYMBOL);
	walk_from(&context, &walk);
	ck_assert_str_eq(frame_number(0).module->path, "[vdso]");
	ck_assert_str_eq(name_at(0), ARCH_VDSO_NAME);
}
END_TEST

static void drain_nothing(void *unused)
{
	(void)unused;
}

START_TEST(unloaded_library_is_freed_and_a_loaded_one_kept)
{
	build("lib.so", "alpha", 24, "");
	build("kept.so", "omega", 24, "");
	load_and_walk("./kept.so");

	struct native_frame kept = frame_number(1);
	size_t before = modules_count();
	void *library = NULL;

	for (int round = 0; round < 3; round++) {
		library = load_and_walk("./lib.so");
		ck_assert_str_eq(name_at(1), "alpha");
		if (round < 2)
			dlclose(library);
	}

	uint64_t spot = trace_payload_of(walk.words[1]);

	ck_assert_uint_eq(modules_count(), before + 1);
	ck_assert_ptr_nonnull(rules_find(spot));
	dlclose(library);
	for (int sweeps = 0; sweeps < 10; sweeps++) {
		modules_sweep();
		native_maintain();
		rcu_reclaim(drain_nothing, NULL);
	}
	ck_assert_uint_eq(modules_count(), before);
	ck_assert_ptr_null(rules_find(spot));
	ck_assert_str_eq(name_of(&kept), "omega");
}
END_TEST

static int count_descriptors(void)
{
	DIR *descriptors = opendir("/proc/self/fd");
	int count = 0;

	ck_assert_ptr_nonnull(descriptors);
	while (readdir(descriptors))
		count++;
	closedir(descriptors);
	return count;
}

static int descriptors_at_first;

static void count_descriptors_at_first(void)
{
	descriptors_at_first = count_descriptors();
}

START_TEST(no_descriptor_is_held)
{
	take_walk(NULL);
	for (size_t i = 0; i < walk.depth; i++)
		name_at(i);
	native_maintain();
	/* A release's libunwind has a pipe, in a table that is not the host's. */
	ck_assert_int_eq(count_descriptors(), descriptors_at_first + 2 * LIBC_CACHES_PID);
}
END_TEST

void unit_add_tests(TCase *tests)
{
	const int kinds = ARRAY_COUNT(linkings);

	tcase_add_checked_fixture(tests, count_descriptors_at_first, NULL);
	tcase_add_checked_fixture(tests, enter_folder, remove_folder);
	tcase_add_loop_test(tests, reused_address_gives_the_new_librarys_rules_and_names, 0, kinds);
	tcase_add_test(tests, tables_answer_once_the_consumer_has_seen_the_misses);
	tcase_add_test(tests, library_linked_without_an_index_is_given_one);
	tcase_add_loop_test(tests, mapping_places_the_frame_in_the_file, 0, kinds);
	tcase_add_loop_test(tests, stripped_function_goes_by_its_library_and_address, 0, kinds);
	tcase_add_test(tests, debug_file_is_found_by_build_id_and_must_have_it);
	tcase_add_loop_test(tests, file_changed_under_a_loaded_library_lends_no_names, 0,
			    2 * ARRAY_COUNT(changes));
	tcase_add_test(tests, unloaded_library_is_named_from_its_own_file_only);
	tcase_add_test(tests, library_truncated_in_place_does_not_fault_the_consumer);
	tcase_add_test(tests, large_string_table_overwritten_later_lends_no_names);
	tcase_add_loop_test(tests, plt_stub_is_named_after_its_target, 0, 3);
	tcase_add_test(tests, frames_of_one_function_have_one_start);
	tcase_add_test(tests, stripped_function_of_a_lasting_library_is_named_once);
	tcase_add_test(tests, vdso_has_names);
	tcase_add_test(tests, unloaded_library_is_freed_and_a_loaded_one_kept);
	tcase_add_test(tests, no_descriptor_is_held);
}
