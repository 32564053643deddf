#include "jvm/env.h"

#include "asgct/method_ids.h"

#include <string.h>

enum {
	SET_HEAP_SAMPLING_INTERVAL = 156, /* its position in the function table, from 1 */
	STANDARD_EVENTS = ENV_VIRTUAL_THREAD_END - JVMTI_MIN_EVENT_TYPE_VAL + 1,
};

static void deallocate(jvmtiEnv *jvmti, void *memory)
{
	(*jvmti)->Deallocate(jvmti, memory);
}

/* Zero if the JVM has no such event. */
static int find_extension(jvmtiEnv *jvmti, const char *id)
{
	jvmtiExtensionEventInfo *events;
	jint count;
	int found = 0;

	if ((*jvmti)->GetExtensionEvents(jvmti, &count, &events) != JVMTI_ERROR_NONE)
		return 0;
	for (jvmtiExtensionEventInfo *event = events; event < events + count; event++) {
		if (strcmp(event->id, id) == 0)
			found = event->extension_event_index;
		for (jint i = 0; i < event->param_count; i++)
			deallocate(jvmti, event->params[i].name);
		deallocate(jvmti, event->params);
		deallocate(jvmti, event->short_description);
		deallocate(jvmti, event->id);
	}
	deallocate(jvmti, events);
	return found;
}

static bool create(struct env *env, JNIEnv *jni)
{
	void *callbacks[STANDARD_EVENTS] = { 0 };
	jvmtiEnv *jvmti;
	JavaVM *vm;

	if ((*jni)->GetJavaVM(jni, &vm) != JNI_OK ||
	    (*vm)->GetEnv(vm, (void **)&jvmti, JVMTI_VERSION_1_2) != JNI_OK)
		return false;
	for (size_t i = 0; i < ENV_MAX_LISTENERS; i++) {
		struct env_listener *listener = &env->listeners[i];

		if (listener->extension)
			listener->event = find_extension(jvmti, listener->extension);
		else if (listener->event)
			callbacks[listener->event - JVMTI_MIN_EVENT_TYPE_VAL] = listener->callback;
	}
	(*jvmti)->SetEventCallbacks(jvmti, (jvmtiEventCallbacks *)callbacks, sizeof(callbacks));
	method_ids_prepare(jvmti);
	env->jvmti = jvmti;
	return true;
}

static void switch_listener(jvmtiEnv *jvmti, const struct env_listener *listener, bool on)
{
	if (listener->extension)
		(*jvmti)->SetExtensionEventCallback(jvmti, listener->event,
						    on ? listener->callback : NULL);
	(*jvmti)->SetEventNotificationMode(jvmti, on ? JVMTI_ENABLE : JVMTI_DISABLE,
					   (jvmtiEvent)listener->event, NULL);
}

bool env_switch(struct env *env, JNIEnv *jni, bool on)
{
	jvmtiCapabilities capabilities = { 0 };

	if (env->is_on == on)
		return true;
	if (!env->jvmti && !create(env, jni))
		return false;

	jvmtiEnv *jvmti = env->jvmti;

	memcpy(&capabilities, &env->capabilities, sizeof(env->capabilities));
	if (on && (*jvmti)->AddCapabilities(jvmti, &capabilities) != JVMTI_ERROR_NONE)
		return false;
	for (size_t i = 0; i < ENV_MAX_LISTENERS; i++)
		if (env->listeners[i].event)
			switch_listener(jvmti, &env->listeners[i], on);
	/* Some may be held by only one agent at a time. */
	if (!on)
		(*jvmti)->RelinquishCapabilities(jvmti, &capabilities);
	env->is_on = on;
	return true;
}

void env_set_heap_sampling_interval(const struct env *env, jint bytes)
{
	typedef jvmtiError JNICALL setter(jvmtiEnv *, jint);

	((setter *const *)*env->jvmti)[SET_HEAP_SAMPLING_INTERVAL - 1](env->jvmti, bytes);
}
