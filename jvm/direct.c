#include "jvm/direct.h"

#include "jvm/klass.h"
#include "jvm/lookup.h"
#include "jvm/stubs.h"
#include "jvm/trial.h"
#include "platform/arch/emulate.h"
#include "platform/base/array.h"
#include "platform/os/libc.h"
#include "platform/os/objects.h"
#include "sampler/safepoints.h"
#include "walker/hotspot/layout.h"
#include "walker/hotspot/lock_owners.h"
#include "walker/hotspot/peek.h"
#include "walker/hotspot/thread_list.h"
#include "walker/hotspot/vmstructs.h"
#include "walker/native.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
	MAX_TAG_BITS = 8
};

static struct address_range module_holding(const void *address)
{
	struct loaded_object object = objects_holding(address);

	return (struct address_range){ object.start, object.end };
}

/* Without it the compilers describe only safepoints, and time goes to the wrong inlined method. */
static void ask_for_full_debug_info(void)
{
	bool is_default = false, *flag = vmstructs_flag("DebugNonSafepoints", &is_default);

	if (flag && is_default)
		*flag = true;
}

static int withdraw(int err)
{
	hotspot_publish(HOTSPOT_ABSENT);
	return err;
}

/* These are under every read and write. The JDK unloads a library only along with its class loader
 * (NativeLibraries.loadLibrary), and theirs is the boot loader. */
static void assume_resident(const char *libjvm)
{
	static const char *const names[] = { "java", "net", "nio", "zip" };
	static const char *paths[1 + ARRAY_COUNT(names) + 1];
	int folder_length = (int)(basename(libjvm) - libjvm);
	char path[PATH_MAX];
	size_t count = 0;

	paths[count++] = libjvm;
	for (size_t i = 0; i < ARRAY_COUNT(names); i++) {
		snprintf(path, sizeof(path), "%.*s../lib%s.so", folder_length, libjvm, names[i]);
		paths[count] = realpath(path, NULL);
		count += paths[count] != NULL;
	}
	native_assume_resident(paths);
}

int direct_load(const void *in_libjvm, struct error *error)
{
	Dl_info library;
	void *libjvm = dladdr(in_libjvm, &library)
			       ? dlopen(library.dli_fname, RTLD_LAZY | RTLD_NOLOAD)
			       : NULL;

	if (!libjvm || !vmstructs_open(libjvm))
		return error_set(error, ENOTSUP, "this JVM is neither HotSpot nor OpenJ9");
	assume_resident(library.dli_fname);
	ask_for_full_debug_info();
	/* Under this flag the VM reports any handler in front of its own, and on stdout. */
	if (!vmstructs_flag_is_on("CheckJNICalls"))
		guard_trap_faults(0);

	int err = hotspot_read_types(error);

	if (err)
		return err;
	safepoints_hook(in_libjvm);
	hotspot.libjvm = module_holding(in_libjvm);
	hotspot.libc = module_holding(libc_threads_address());
	hotspot.launcher = module_holding(dlsym(RTLD_DEFAULT, "JLI_Launch"));
	hotspot_publish(HOTSPOT_TYPES);
	return 0;
}

int direct_find_code(struct error *error)
{
	if (hotspot.stage != HOTSPOT_TYPES)
		return 0;

	int err = hotspot_read_code(error);

	if (err)
		return withdraw(err);
	stubs_find_list();
	hotspot_publish(HOTSPOT_CODE);
	return 0;
}

static bool find_threads(JNIEnv *jni)
{
	if (!thread_list_learn_from_caller(jni))
		return false;
	hotspot_read_heap();
	safepoints_prepare();
	hotspot_publish(HOTSPOT_THREADS);
	return true;
}

int direct_keep_up(struct error *error)
{
	int err = hotspot.stage == HOTSPOT_TYPES && hotspot_has_interpreter()
			  ? direct_find_code(error)
			  : 0;

	if (hotspot.stage == HOTSPOT_CODE)
		find_threads(NULL);
	return err;
}

/* Zero if there is none. */
static int field_offset(JNIEnv *jni, jclass class, const char *name, const char *type)
{
	return lookup_offset_of(lookup_field(jni, class, name, type));
}

/* An Integer's one field follows the header, as an array's length does. */
static bool find_field_tag(JNIEnv *jni)
{
	jfieldID first = lookup_field(jni, lookup_class(jni, "java/lang/Integer"), "value", "I");

	for (unsigned *bits = &hotspot.heap.field_tag_bits; *bits <= MAX_TAG_BITS; ++*bits)
		if (lookup_offset_of(first) == hotspot.heap.array_length)
			return true;
	return false;
}

/* JDK 21 does not list the field, but the return barrier starts by loading it. */
static int find_continuation_entry(void)
{
	int offset = vmstructs_offset("JavaThread::_cont_entry");

	return offset < 0 ? code_loads_sp_from_thread((void *)hotspot.return_barrier) : offset;
}

static void find_chunk_fields(JNIEnv *jni, jclass thread_class)
{
	const char *type = "Ljdk/internal/vm/StackChunk;",
		   *outer = "Ljdk/internal/vm/Continuation;";
	jclass chunk = lookup_class(jni, "jdk/internal/vm/StackChunk");
	jclass continuation = lookup_class(jni, "jdk/internal/vm/Continuation");
	uintptr_t klass = klass_of(jni, chunk);

	hotspot.thread.continuation_entry = find_continuation_entry();
	hotspot.heap.thread_continuation = field_offset(jni, thread_class, "cont", outer);
	hotspot.heap.continuation_parent = field_offset(jni, continuation, "parent", outer);
	hotspot.heap.continuation_mounted = field_offset(jni, continuation, "mounted", "Z");
	hotspot.heap.tail = field_offset(jni, continuation, "tail", type);
	hotspot.heap.chunk_parent = field_offset(jni, chunk, "parent", type);
	hotspot.heap.chunk_sp = field_offset(jni, chunk, "sp", "I");
	hotspot.heap.chunk_bottom = field_offset(jni, chunk, "bottom", "I");
	hotspot.heap.chunk_size = field_offset(jni, chunk, "size", "I");
	hotspot.heap.chunk_argument_size = field_offset(jni, chunk, "argsize", "I");
	/* The frames follow the fields, whose size the class keeps above some flag bits. */
	if (hotspot.heap.tail && hotspot.heap.chunk_parent && hotspot.heap.chunk_sp &&
	    (hotspot.heap.chunk_bottom || hotspot.heap.chunk_argument_size) &&
	    klass_find_method(klass, "<init>"))
		hotspot.heap.chunk_stack = *(const int *)(klass + hotspot.pool.layout_helper) & ~7;
}

static void find_name_fields(JNIEnv *jni, jclass thread_class)
{
	jclass string = lookup_class(jni, "java/lang/String");

	hotspot.heap.thread_name = field_offset(jni, thread_class, "name", "Ljava/lang/String;");
	hotspot.heap.string_value =
		field_offset(jni, string, "value", hotspot.version > 8 ? "[B" : "[C");
	hotspot.thread.java_id = vmstructs_offset("JavaThread::_monitor_owner_id");
	hotspot.heap.thread_id = field_offset(jni, thread_class, "tid", "J");
	if (hotspot.version > 8)
		hotspot.heap.string_coder = field_offset(jni, string, "coder", "B");
}

static void find_lock_fields(JNIEnv *jni, jclass thread_class)
{
	const char *holder = "java/lang/Thread$FieldHolder";
	struct lock_fields fields = {
		.blocker = field_offset(jni, thread_class, "parkBlocker", "Ljava/lang/Object;"),
		.vm_thread = field_offset(jni, thread_class, "eetop", "J"),
		.owner = field_offset(
			jni,
			lookup_class(jni, "java/util/concurrent/locks/AbstractOwnableSynchronizer"),
			"exclusiveOwnerThread", "Ljava/lang/Thread;"),
	};

	if (hotspot.return_barrier)
		fields.holder =
			field_offset(jni, thread_class, "holder", "Ljava/lang/Thread$FieldHolder;");
	fields.status = field_offset(jni, fields.holder ? lookup_class(jni, holder) : thread_class,
				     "threadStatus", "I");
	lock_owners_prepare(&fields);
}

/* The VM holds these for as long as it runs. Read as fields, so that no Java code is run. */
static void find_lasting_loaders(JNIEnv *jni)
{
	const char *type = "Ljava/lang/ClassLoader;";
	jclass class = lookup_class(jni, "java/lang/ClassLoader");
	jfieldID parent = lookup_field(jni, class, "parent", type);
	jfieldID system = parent ? (*jni)->GetStaticFieldID(jni, class, "scl", type) : NULL;
	jobject loader = lookup_threw(jni) || !system
				 ? NULL
				 : (*jni)->GetStaticObjectField(jni, class, system);

	for (unsigned i = 0; loader && i < HOTSPOT_MAX_LASTING_LOADERS; i++) {
		hotspot.loader.lasting[i] = lookup_slot_of((*jni)->NewGlobalRef(jni, loader));
		loader = (*jni)->GetObjectField(jni, loader, parent);
	}
}

static int find_objects(JNIEnv *jni, struct error *error)
{
	jclass thread_class = lookup_class(jni, "java/lang/Thread");
	uintptr_t id = (uintptr_t)lookup_method(jni, thread_class, "run", "()V");
	struct guard guard = { 0 };

	if (!find_threads(jni))
		return error_set(error, ENOTSUP, "this JVM keeps its threads in an unknown way");

	uintptr_t run = klass_find_method(klass_of(jni, thread_class), "run");

	if (!run)
		return error_set(error, ENOTSUP, "this JVM's methods are not laid out as it says");
	if (!find_field_tag(jni))
		return error_set(error, ENOTSUP,
				 "this JVM's objects are laid out in an unknown way");
	hotspot.method.ids_are_pointers = peek(&guard, id) == run;
	find_name_fields(jni, thread_class);
	find_lock_fields(jni, thread_class);
	find_lasting_loaders(jni);
	if (hotspot.return_barrier)
		find_chunk_fields(jni, thread_class);
	return hotspot.is_newer_than_known ? trial_run(jni, error) : 0;
}

int direct_finish(JNIEnv *jni, struct error *error)
{
	int err = direct_find_code(error);

	if (err || hotspot.stage < HOTSPOT_CODE || hotspot.stage == HOTSPOT_OBJECTS)
		return err;
	if ((*jni)->PushLocalFrame(jni, 16) != JNI_OK) {
		lookup_threw(jni);
		return withdraw(error_set(error, ENOMEM, "the JVM is out of memory"));
	}
	err = find_objects(jni, error);
	(*jni)->PopLocalFrame(jni, NULL);
	if (err)
		return withdraw(err);
	hotspot_publish(HOTSPOT_OBJECTS);
	return 0;
}
