/* java_api.c - the native methods of sigwalk.Sigwalk, but for those of spans. */
#include "agent/java_api.h"

#include "agent/calls.h"
#include "agent/copies.h"
#include "agent/lifetime.h"
#include "jvm/events.h"
#include "jvm/jvm.h"
#include "jvm/virtual.h"
#include "platform/base/java_names.h"
#include "sampler/labels.h"

#include <stdlib.h>
#include <string.h>

/* Null for success. */
static jstring failure(JNIEnv *jni, int err, const struct error *error)
{
	return err && !(*jni)->ExceptionCheck(jni) ? (*jni)->NewStringUTF(jni, error->text) : NULL;
}

char *java_api_text(JNIEnv *jni, jstring string)
{
	const char *modified = string ? (*jni)->GetStringUTFChars(jni, string, NULL) : "";
	struct writer text = { 0 };

	if (!modified)
		return NULL;
	names_print_text(&text, (struct byte_slice){ modified, strlen(modified) });
	if (string)
		(*jni)->ReleaseStringUTFChars(jni, string, modified);
	writer_string(&text);
	if (text.err)
		writer_close(&text);
	return text.bytes;
}

static int with_text(JNIEnv *jni, jstring string, int (*use)(const char *, struct error *),
		     struct error *error)
{
	char *text = java_api_text(jni, string);
	int err = text ? use(text, error) : error_set(error, ENOMEM, "out of memory");

	free(text);
	return err;
}

int java_api_connect(JNIEnv *jni, struct error *error)
{
	JavaVM *vm = NULL;

	if (!lifetime_engine() || (*jni)->GetJavaVM(jni, &vm) != JNI_OK)
		return error_set(error, ENOMEM, "out of memory");
	return jvm_is_connected() ? 0 : jvm_connect(vm, true, error);
}

static int start(const char *options, struct error *error)
{
	return calls_start_text(options, false, error);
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

	PASS_TO_FIRST_COPY(Java_sigwalk_Sigwalk_start0, jni, class, options);

	int err = java_api_connect(jni, &error) ?: with_text(jni, options, start, &error);

	events_settle();
	return failure(jni, err, &error);
}

JNIEXPORT jstring JNICALL Java_sigwalk_Sigwalk_stop0(JNIEnv *jni, jclass class)
{
	struct error error;

	PASS_TO_FIRST_COPY(Java_sigwalk_Sigwalk_stop0, jni, class);
	events_settle();
	return failure(jni, calls_stop(&error), &error);
}

JNIEXPORT jstring JNICALL Java_sigwalk_Sigwalk_dump0(JNIEnv *jni, jclass class, jstring path)
{
	struct error error;

	PASS_TO_FIRST_COPY(Java_sigwalk_Sigwalk_dump0, jni, class, path);
	events_settle();
	return failure(jni, with_text(jni, path, calls_save, &error), &error);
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

	PASS_TO_FIRST_COPY(Java_sigwalk_Sigwalk_setLabel0, jni, class, thread, key, value);
	if (thread)
		virtual_prepare_labels(jni);
	return copy_label(jni, key, key_text) && copy_label(jni, value, value_text) &&
	       labels_set((uint64_t)thread, key_text, value_text) == 0;
}

JNIEXPORT jstring JNICALL Java_sigwalk_Sigwalk_getLabel0(JNIEnv *jni, jclass class, jlong thread,
							 jstring key)
{
	char text[LABELS_SIZE];

	PASS_TO_FIRST_COPY(Java_sigwalk_Sigwalk_getLabel0, jni, class, thread, key);

	const char *value = copy_label(jni, key, text) ? labels_get((uint64_t)thread, text) : NULL;

	return value ? (*jni)->NewStringUTF(jni, value) : NULL;
}

JNIEXPORT void JNICALL Java_sigwalk_Sigwalk_clearLabels0(JNIEnv *jni, jclass class, jlong thread)
{
	void (*first)(JNIEnv *, jclass, jlong) = IN_FIRST_COPY(Java_sigwalk_Sigwalk_clearLabels0);

	if (first)
		first(jni, class, thread);
	else
		labels_clear((uint64_t)thread);
}
