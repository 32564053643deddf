#include "jvm/openj9.h"

#include "jvm/env.h"
#include "jvm/events.h"
#include "jvm/lookup.h"
#include "jvm/trial.h"
#include "platform/base/array.h"
#include "platform/os/file.h"
#include "platform/os/libc.h"
#include "sampler/shared.h"
#include "walker/hotspot/peek.h"
#include "walker/native.h"
#include "walker/openj9/layout.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
	LARGEST_DDR_FILE = 64 << 20,
	LOCAL_REFERENCES = 16,
};

static bool has_layout;

/* NULL if it is not loaded. */
static const char *path_of_vm(void)
{
	void *handle = dlopen("libj9vm29.so", RTLD_LAZY | RTLD_NOLOAD);
	void *function = handle ? dlsym(handle, "J9_CreateJavaVM") : NULL;
	Dl_info library;

	dlerror(); /* leaves no stale error for the host to find */
	return function && dladdr(function, &library) ? library.dli_fname : NULL;
}

bool openj9_is_loaded(void)
{
	return path_of_vm();
}

static void put_path_beside(const char *library, const char *name, char path[PATH_MAX])
{
	snprintf(path, PATH_MAX, "%.*s%s", (int)(basename(library) - library), library, name);
}

/* They stay for as long as the VM runs, and are in most stacks. */
static void assume_resident(const char *vm)
{
	static const char *const names[] = { "libj9jit29.so", "libj9gc29.so",  "libj9gc_full29.so",
					     "libj9prt29.so", "libj9thr29.so", "libjclse29.so" };
	static const char *paths[1 + ARRAY_COUNT(names) + 1];
	char path[PATH_MAX];
	size_t count = 0;

	paths[count++] = vm;
	for (size_t i = 0; i < ARRAY_COUNT(names); i++) {
		put_path_beside(vm, names[i], path);
		paths[count] = realpath(path, NULL);
		count += paths[count] != NULL;
	}
	native_assume_resident(paths);
}

int openj9_load(struct error *error)
{
	const char *vm = path_of_vm();
	char path[PATH_MAX], *bytes = NULL;
	struct ddr ddr;
	size_t size;

	if (!ARCH_WALKS_OPENJ9)
		return error_set(error, ENOTSUP, "the direct walker knows OpenJ9 only on x86-64");
	put_path_beside(vm, "j9ddr.dat", path);

	int err = file_read(path, LARGEST_DDR_FILE, &bytes, &size, error);

	if (!err && !ddr_open(&ddr, bytes, size))
		err = error_set(error, ENOTSUP, "%s is garbled", path);
	err = err ?: openj9_read_layout(&ddr, error);
	free(bytes);
	if (!err)
		assume_resident(vm);
	has_layout = !err;
	return err;
}

void openj9_keep_heap_sampler(JavaVM *vm)
{
	const uint64_t wanted = CAN_GENERATE_SAMPLED_OBJECT_ALLOC_EVENTS;
	jvmtiCapabilities capabilities = { 0 };
	jvmtiEnv *jvmti;

	memcpy(&capabilities, &wanted, sizeof(wanted));
	if ((*vm)->GetEnv(vm, (void **)&jvmti, JVMTI_VERSION_1_2) == JNI_OK &&
	    (*jvmti)->AddCapabilities(jvmti, &capabilities) == JVMTI_ERROR_NONE)
		(*jvmti)->RelinquishCapabilities(jvmti, &capabilities);
}

void openj9_check_heap_sampler(jvmtiEnv *jvmti)
{
	jvmtiCapabilities capabilities;
	uint64_t offered;

	if (!openj9_is_loaded() ||
	    (*jvmti)->GetPotentialCapabilities(jvmti, &capabilities) != JVMTI_ERROR_NONE)
		return;
	memcpy(&offered, &capabilities, sizeof(offered));
	if (!(offered & CAN_GENERATE_SAMPLED_OBJECT_ALLOC_EVENTS))
		events_refuse_alloc(
			"OpenJ9 samples allocations only if it is asked at its start: start it "
			"with -agentpath:/path/to/libsigwalk.so=idle,allow=alloc");
}

/* Zero if there is none. An id's offset counts from the end of the object's header, its class. */
static uint32_t field_offset(JNIEnv *jni, const char *class, const char *name, const char *type)
{
	jfieldID field = lookup_field(jni, lookup_class(jni, class), name, type);

	return field ? (uint32_t)peek(&(struct guard){ 0 },
				      (uintptr_t)field + openj9.field_id_offset) +
			       (openj9.has_compressed_references ? 4 : 8)
		     : 0;
}

static void find_fields(JNIEnv *jni)
{
	openj9.thread_id = field_offset(jni, "java/lang/Thread", "tid", "J");
	openj9.string_value = field_offset(jni, "java/lang/String", "value", "[B");
	openj9.string_coder = field_offset(jni, "java/lang/String", "coder", "B");
	if (openj9.string_value && openj9.string_coder && openj9.thread_array_header)
		openj9.thread_name =
			field_offset(jni, "java/lang/Thread", "name", "Ljava/lang/String;");
}

int openj9_finish(jvmtiEnv *jvmti, JNIEnv *jni, struct error *error)
{
	if (!has_layout || openj9_is_ready())
		return 0;
	has_layout = false;

	int err = openj9_read_vm((uintptr_t)jni, error);

	if (err)
		return err;
	if ((*jni)->PushLocalFrame(jni, LOCAL_REFERENCES) != JNI_OK) {
		lookup_threw(jni);
		return error_set(error, ENOMEM, "the JVM is out of memory");
	}
	find_fields(jni);
	err = trial_run_on_openj9(jvmti, jni, error);
	(*jni)->PopLocalFrame(jni, NULL);
	if (err)
		return err;
	/* The VM's handler of a null pointer runs on the Java stack, which has no room for a tick's
	 * frame as well. */
	guard_trap_faults(UINT64_C(1) << ((sampler_shared.signal ?: SIGPROF) - 1) |
			  UINT64_C(1) << (SIGPROF - 1) |
			  UINT64_C(1) << (LIBC_UNBLOCKABLE_SIGNAL - 1));
	atomic_store_explicit(&openj9.is_ready, true, memory_order_release);
	return 0;
}
