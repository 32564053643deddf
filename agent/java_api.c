/* java_api.c - the native methods of sigwalk.Sigwalk. */
#include "agent/calls.h"
#include "agent/copies.h"
#include "jvm/events.h"
#include "jvm/virtual.h"
#include "platform/base/java_names.h"
#include "sampler/labels.h"
#include "sampler/spans.h"

#include <stdlib.h>
#include <sys/param.h>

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
	names_print_text(&text, (struct byte_slice){ modified, strlen(modified) });
	(*jni)->ReleaseStringUTFChars(jni, string, modified);

	const char *converted = writer_string(&text);
	int err = text.err ? error_set(error, -text.err, "out of memory") : use(converted, error);

	writer_close(&text);
	return err;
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

	int err = with_text(jni, options, start, &error);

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

/* As much of the string as a span keeps, or more. A character takes up to three bytes. */
struct span_text {
	char bytes[3 * SPANS_NAME_SIZE + 1];
};

static const char *copy_span_text(JNIEnv *jni, jstring string, struct span_text *text)
{
	jsize length = (*jni)->GetStringLength(jni, string);

	length = MIN(length, SPANS_NAME_SIZE);
	/* Not every JVM ends it with a NUL. */
	memset(text->bytes, 0, 3 * (size_t)length + 1);
	(*jni)->GetStringUTFRegion(jni, string, 0, length, text->bytes);
	return text->bytes;
}

/* Reading a Java string costs more than the rest of a span, so the class has a bounded number of
 * names copied for good. Zero when out of memory. */
JNIEXPORT jlong JNICALL Java_sigwalk_Sigwalk_keepName0(JNIEnv *jni, jclass class, jstring name)
{
	struct span_text text;

	(void)class;
	return (jlong)(uintptr_t)strdup(copy_span_text(jni, name, &text));
}

JNIEXPORT jlong JNICALL Java_sigwalk_Sigwalk_beginSpan0(JNIEnv *jni, jclass class, jlong thread,
							jlong kept_name, jstring name,
							jstring trace_id)
{
	struct span_text name_text, trace_text;

	PASS_TO_FIRST_COPY(Java_sigwalk_Sigwalk_beginSpan0, jni, class, thread, kept_name, name,
			   trace_id);

	uint64_t span = spans_begin((uint64_t)thread,
				    kept_name ? (const char *)(uintptr_t)kept_name
					      : copy_span_text(jni, name, &name_text),
				    trace_id ? copy_span_text(jni, trace_id, &trace_text) : NULL);

	if (thread)
		virtual_note_span(jni, span, true);
	return (jlong)span;
}

JNIEXPORT void JNICALL Java_sigwalk_Sigwalk_endSpan0(JNIEnv *jni, jclass class, jlong thread,
						     jlong span)
{
	void (*first)(JNIEnv *, jclass, jlong, jlong) =
		IN_FIRST_COPY(Java_sigwalk_Sigwalk_endSpan0);

	if (first) {
		first(jni, class, thread, span);
		return;
	}
	if (thread && spans_is_own((uint64_t)thread, (uint64_t)span))
		virtual_note_span(jni, (uint64_t)span, false);
	spans_end((uint64_t)thread, (uint64_t)span);
}
