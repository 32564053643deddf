/* java_api.c - the native methods of sigwalk.Sigwalk. */
#include "agent/agent.h"
#include "agent/lifetime.h"
#include "jvm/events.h"
#include "jvm/names.h"
#include "jvm/virtual.h"
#include "sampler/labels.h"

#include <stdlib.h>

/* Null for success. */
static jstring failure(JNIEnv *jni, int err, const struct error *error)
{
	return err ? (*jni)->NewStringUTF(jni, error->text) : NULL;
}

/* Calls `use` with the string in true UTF-8, as file names need it. */
static int with_text(JNIEnv *jni, jstring string, int (*use)(const char *, struct error *),
		     struct error *error)
{
	const char *modified = string ? (*jni)->GetStringUTFChars(jni, string, NULL) : NULL;
	struct writer text = { 0 };

	if (!modified)
		return string ? 0 : use(NULL, error); /* the JVM has thrown */
	names_print_text(&text, (struct span){ modified, strlen(modified) });
	(*jni)->ReleaseStringUTFChars(jni, string, modified);

	const char *converted = writer_string(&text);
	int err = text.err ? error_set(error, -text.err, "out of memory") : use(converted, error);

	writer_close(&text);
	return err;
}

static int start(const char *options, struct error *error)
{
	return lifetime_start_text(NULL, options, error);
}

JNIEXPORT jboolean JNICALL Java_sigwalk_Sigwalk_loaded0(JNIEnv *jni, jclass class)
{
	(void)jni;
	(void)class;
	return JNI_TRUE;
}

JNIEXPORT jstring JNICALL Java_sigwalk_Sigwalk_start0(JNIEnv *jni, jclass class, jstring options)
{
	struct error error;
	int err = with_text(jni, options, start, &error);

	(void)class;
	events_settle();
	return failure(jni, err, &error);
}

JNIEXPORT jstring JNICALL Java_sigwalk_Sigwalk_stop0(JNIEnv *jni, jclass class)
{
	struct session_result result;
	struct error error;

	(void)class;
	events_settle();

	int err = agent_stop(&result, &error);

	bundle_clear(&result.bundle);
	return failure(jni, err, &error);
}

JNIEXPORT jstring JNICALL Java_sigwalk_Sigwalk_dump0(JNIEnv *jni, jclass class, jstring path)
{
	struct error error;

	(void)class;
	events_settle();
	return failure(jni, with_text(jni, path, agent_save, &error), &error);
}

/* Without allocating. False if it is too long for a label. */
static bool copy_label(JNIEnv *jni, jstring string, char text[LABELS_SIZE])
{
	jsize size = string ? (*jni)->GetStringUTFLength(jni, string) : 0;

	if (size >= LABELS_SIZE)
		return false;
	if (size > 0)
		(*jni)->GetStringUTFRegion(jni, string, 0, (*jni)->GetStringLength(jni, string),
					   text);
	text[size] = '\0';
	return !(*jni)->ExceptionCheck(jni);
}

JNIEXPORT jboolean JNICALL Java_sigwalk_Sigwalk_setLabel0(JNIEnv *jni, jclass class, jlong thread,
							  jstring key, jstring value)
{
	char key_text[LABELS_SIZE], value_text[LABELS_SIZE];

	(void)class;
	if (thread)
		virtual_prepare_labels(jni);
	return copy_label(jni, key, key_text) && copy_label(jni, value, value_text) &&
	       labels_set((uint64_t)thread, key_text, value_text) == 0;
}

JNIEXPORT jstring JNICALL Java_sigwalk_Sigwalk_getLabel0(JNIEnv *jni, jclass class, jlong thread,
							 jstring key)
{
	char text[LABELS_SIZE];
	const char *value = copy_label(jni, key, text) ? labels_get((uint64_t)thread, text) : NULL;

	(void)class;
	return value ? (*jni)->NewStringUTF(jni, value) : NULL;
}

JNIEXPORT void JNICALL Java_sigwalk_Sigwalk_clearLabels0(JNIEnv *jni, jclass class, jlong thread)
{
	(void)jni;
	(void)class;
	labels_clear((uint64_t)thread);
}
