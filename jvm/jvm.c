#include "jvm/jvm.h"

#include "asgct/walkers.h"
#include "jvm/direct.h"
#include "jvm/events.h"
#include "jvm/openj9.h"
#include "jvm/stubs.h"
#include "sampler/safepoints.h"
#include "sampler/sampler.h"
#include "walker/hotspot/stub_list.h"
#include "walker/hotspot/vmstructs.h"

#include <errno.h>
#include <jvmti.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

enum {
	OLDEST_JDK = 8
};

static char description[160], program[256];
/* A JVM's thread that starts another holds the VM's Threads_lock, which connecting may need. So it
 * waits only for the first, under which nothing calls the VM. The second is for the later stages.
 */
static pthread_mutex_t noticing = PTHREAD_MUTEX_INITIALIZER, connecting = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool is_noticed, is_connected;

const char *jvm_description(void)
{
	return description;
}

const char *jvm_program(void)
{
	return program;
}

static void copy_property(jvmtiEnv *jvmti, const char *key, char *text, size_t size)
{
	char *value;

	if ((*jvmti)->GetSystemProperty(jvmti, key, &value) != JVMTI_ERROR_NONE)
		return;
	snprintf(text, size, "%s", value);
	(*jvmti)->Deallocate(jvmti, (unsigned char *)value);
}

static void describe(jvmtiEnv *jvmti)
{
	char name[80] = "", version[64] = "";

	copy_property(jvmti, "java.vm.name", name, sizeof(name));
	copy_property(jvmti, "java.vm.version", version, sizeof(version));
	snprintf(description, sizeof(description), "%s %s", name, version);
	copy_property(jvmti, "sun.java.command", program, sizeof(program));
	*strchrnul(program, ' ') = '\0';
}

static const char *hotspot_text(const char *variable)
{
	const char *const *text = (const char *const *)vmstructs_address(variable);

	return text && *text ? *text : "";
}

/* The first of these is the VM's name and then, in brackets, its version. */
static void describe_hotspot(void)
{
	const char *name = hotspot_text("Abstract_VM_Version::_s_internal_vm_info_string");

	snprintf(description, sizeof(description), "%.*s%s", (int)strcspn(name, "("), name,
		 hotspot_text("Abstract_VM_Version::_s_vm_release"));
	name = hotspot_text("Arguments::_java_command");
	snprintf(program, sizeof(program), "%.*s", (int)strcspn(name, " "), name);
}

static void report_unwalkable(int err, const struct error *error)
{
	if (err)
		walkers_rule_out_direct(error->text);
}

static void JNICALL on_code(jvmtiEnv *jvmti, const char *name, const void *start, jint size)
{
	struct error error;

	(void)jvmti;
	stubs_add(name, (uintptr_t)start, (size_t)size);
	if (strcmp(name, "Interpreter") == 0)
		report_unwalkable(direct_find_code(&error), &error);
}

static void JNICALL on_collection_start(jvmtiEnv *jvmti)
{
	(void)jvmti;
	safepoints_note_collection(false);
}

static void JNICALL on_collection_finish(jvmtiEnv *jvmti)
{
	(void)jvmti;
	safepoints_note_collection(true);
}

/* Only of a JVM whose own counts cannot be read. */
static void listen_for_collections(jvmtiEnv *jvmti)
{
	const jvmtiCapabilities wanted = { .can_generate_garbage_collection_events = true };

	if (!jvmti || safepoints_at_start() ||
	    (*jvmti)->AddCapabilities(jvmti, &wanted) != JVMTI_ERROR_NONE)
		return;
	safepoints_expect_collections();
	(*jvmti)->SetEventNotificationMode(jvmti, JVMTI_ENABLE,
					   JVMTI_EVENT_GARBAGE_COLLECTION_FINISH, NULL);
	(*jvmti)->SetEventNotificationMode(jvmti, JVMTI_ENABLE,
					   JVMTI_EVENT_GARBAGE_COLLECTION_START, NULL);
}

static void JNICALL on_vm_init(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread)
{
	struct error error;

	(void)thread;
	report_unwalkable(direct_finish(jni, &error) ?: openj9_finish(jvmti, jni, &error), &error);
	openj9_check_heap_sampler(jvmti);
	listen_for_collections(jvmti);
	events_start(jni);
}

static void JNICALL on_thread_start(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread)
{
	jvmtiThreadInfo info = { 0 };

	walkers_set_own_env(jni);
	(*jvmti)->GetThreadInfo(jvmti, thread, &info);
	sampler_thread_started(info.name, jvmti);
	(*jvmti)->Deallocate(jvmti, (unsigned char *)info.name);
}

static void JNICALL on_thread_end(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread)
{
	(void)jvmti;
	(void)jni;
	(void)thread;
	walkers_set_own_env(NULL);
	sampler_thread_ending();
}

static void listen_for_events(jvmtiEnv *jvmti)
{
	static const jvmtiEvent wanted[] = { JVMTI_EVENT_DYNAMIC_CODE_GENERATED,
					     JVMTI_EVENT_VM_INIT, JVMTI_EVENT_THREAD_START,
					     JVMTI_EVENT_THREAD_END };
	const jvmtiEventCallbacks callbacks = { .DynamicCodeGenerated = on_code,
						.VMInit = on_vm_init,
						.ThreadStart = on_thread_start,
						.ThreadEnd = on_thread_end,
						.GarbageCollectionStart = on_collection_start,
						.GarbageCollectionFinish = on_collection_finish };

	(*jvmti)->SetEventCallbacks(jvmti, &callbacks, sizeof(callbacks));
	for (size_t i = 0; i < sizeof(wanted) / sizeof(wanted[0]); i++)
		(*jvmti)->SetEventNotificationMode(jvmti, JVMTI_ENABLE, wanted[i], NULL);
}

static bool can_do_without_jvmti(void)
{
	return hotspot_reached(HOTSPOT_TYPES) && hotspot.version >= FIRST_JDK_WITHOUT_JVMTI;
}

static void notice(const void *in_libjvm)
{
	struct error error;

	if (is_noticed)
		return;
	report_unwalkable(openj9_is_loaded() ? openj9_load(&error) : direct_load(in_libjvm, &error),
			  &error);
	if (hotspot.version) {
		describe_hotspot();
		events_connect(hotspot.version);
	}
	is_noticed = true;
}

bool jvm_notice(const void *in_libjvm)
{
	if (!is_noticed) {
		pthread_mutex_lock(&noticing);
		notice(in_libjvm);
		pthread_mutex_unlock(&noticing);
	}
	return can_do_without_jvmti();
}

void jvm_keep_up(void)
{
	struct error error;

	if (hotspot_reached(HOTSPOT_THREADS) || pthread_mutex_trylock(&connecting) != 0)
		return;
	if (!is_connected)
		report_unwalkable(direct_keep_up(&error), &error);
	pthread_mutex_unlock(&connecting);
}

/* From 9 on, JVMTI's version is the JDK's. */
static int jdk_of(jvmtiEnv *jvmti)
{
	jint version = 0;

	(*jvmti)->GetVersionNumber(jvmti, &version);
	return MAX((version & JVMTI_VERSION_MASK_MAJOR) >> JVMTI_VERSION_SHIFT_MAJOR, OLDEST_JDK);
}

/* `jni` is NULL while the agent is being loaded. */
static bool connect_by_jvmti(JavaVM *vm, JNIEnv *jni)
{
	jvmtiEnv *jvmti;
	jvmtiPhase phase;

	if ((*vm)->GetEnv(vm, (void **)&jvmti, JVMTI_VERSION_1_2) != JNI_OK)
		return false;
	/* OpenJ9 has a JNIEnv for an agent that it is loading, though none of its functions work.
	 */
	if ((*jvmti)->GetPhase(jvmti, &phase) == JVMTI_ERROR_NONE && phase == JVMTI_PHASE_ONLOAD)
		jni = NULL;
	describe(jvmti);
	events_connect(jdk_of(jvmti));
	listen_for_events(jvmti);
	if (strstr(description, "J9 VM"))
		walkers_avoid_asgct();
	else /* for consumer/kotlin_lines.h */
		(*jvmti)->AddCapabilities(
			jvmti, &(jvmtiCapabilities){ .can_get_source_debug_extension = 1 });
	walkers_connect(vm, jni != NULL);
	if (jni) {
		(*jvmti)->GenerateEvents(jvmti, JVMTI_EVENT_DYNAMIC_CODE_GENERATED);
		on_vm_init(jvmti, jni, NULL);
	}
	return true;
}

/* Without the VM's list of stubs, only JVMTI can tell where virtual threads are thawed. */
static bool connect_without_jvmti(JavaVM *vm, JNIEnv *jni)
{
	struct error error;

	report_unwalkable(direct_find_code(&error), &error);
	if (!hotspot.return_barrier)
		return false;
	walkers_connect(vm, true);
	on_vm_init(NULL, jni, NULL);
	return true;
}

int jvm_connect(JavaVM *vm, bool running, struct error *error)
{
	JNIEnv *jni = NULL;

	if (running && (*vm)->GetEnv(vm, (void **)&jni, JNI_VERSION_1_6) != JNI_OK)
		return error_set(error, ENOTSUP, "this JVM does not know this thread");
	jvm_notice((*vm)->DestroyJavaVM);
	pthread_mutex_lock(&connecting);
	is_connected = is_connected ||
		       (running && can_do_without_jvmti() && connect_without_jvmti(vm, jni)) ||
		       connect_by_jvmti(vm, jni);
	pthread_mutex_unlock(&connecting);
	return is_connected ? 0
			    : error_set(error, ENOTSUP, "this JVM offers no JVMTI to this thread");
}

bool jvm_is_connected(void)
{
	return is_connected;
}
