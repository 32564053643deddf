#include "jvm/jvm.h"

#include "asgct/walkers.h"
#include "jvm/direct.h"
#include "jvm/events.h"
#include "jvm/stubs.h"
#include "sampler/sampler.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

static char description[160], program[256];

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

static void JNICALL on_vm_init(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread)
{
	struct error error;

	(void)thread;
	report_unwalkable(direct_find_threads(jvmti, jni, &error), &error);
	events_start(jvmti, jni);
}

static void JNICALL on_thread_start(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread)
{
	jvmtiThreadInfo info = { 0 };

	walkers_set_own_env(jni);
	(*jvmti)->GetThreadInfo(jvmti, thread, &info);
	sampler_thread_started(info.name);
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
						.ThreadEnd = on_thread_end };

	(*jvmti)->SetEventCallbacks(jvmti, &callbacks, sizeof(callbacks));
	for (size_t i = 0; i < sizeof(wanted) / sizeof(wanted[0]); i++)
		(*jvmti)->SetEventNotificationMode(jvmti, JVMTI_ENABLE, wanted[i], NULL);
}

int jvm_connect(JavaVM *vm, bool running, struct error *error)
{
	static atomic_flag connected = ATOMIC_FLAG_INIT;
	jvmtiEnv *jvmti;
	JNIEnv *jni;

	if (atomic_flag_test_and_set(&connected))
		return 0;
	if ((*vm)->GetEnv(vm, (void **)&jvmti, JVMTI_VERSION_1_2) != JNI_OK ||
	    (running && (*vm)->GetEnv(vm, (void **)&jni, JNI_VERSION_1_6) != JNI_OK)) {
		atomic_flag_clear(&connected);
		return error_set(error, ENOTSUP, "this JVM offers no JVMTI to this thread");
	}
	describe(jvmti);
	report_unwalkable(direct_load(vm, error), error);
	events_connect(vm, jvmti);
	listen_for_events(jvmti);
	walkers_connect(vm, running);
	if (running) {
		(*jvmti)->GenerateEvents(jvmti, JVMTI_EVENT_DYNAMIC_CODE_GENERATED);
		on_vm_init(jvmti, jni, NULL);
	}
	return 0;
}
