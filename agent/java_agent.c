/* java_agent.c - the native methods of sigwalk.Agent. */
#include "agent/calls.h"
#include "agent/copies.h"
#include "agent/entry.h"
#include "agent/java_api.h"
#include "agent/java_spans.h"
#include "jvm/events.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

JNIEXPORT jstring JNICALL Java_sigwalk_Agent_environment0(JNIEnv *jni, jclass class)
{
	char *text = strdup(getenv(OPTIONS_VARIABLE) ?: "");

	(void)class;
	/* It need not be UTF-8, and only the names of options are looked for. */
	for (char *at = text; at && *at; at++)
		*at = *at & 0x80 ? '?' : *at;

	jstring string = text ? (*jni)->NewStringUTF(jni, text) : NULL;

	free(text);
	return string;
}

static int start(JNIEnv *jni, const char *text, bool is_late, struct options *options,
		 struct error *error)
{
	if (is_late)
		return java_api_connect(jni, error)
			       ?: calls_read_options(options, NULL, text, error)
			       ?: calls_start(options, false, error);

	/* What to mark is in the variable even if that has had its recording already. */
	options_init(options);
	return options_parse(options, getenv(OPTIONS_VARIABLE), error)
		       ?: options_parse(options, text, error)
		       ?: entry_start_from_jar(jni, text, error);
}

JNIEXPORT jstring JNICALL Java_sigwalk_Agent_start0(JNIEnv *jni, jclass class, jstring string,
						    jboolean is_late)
{
	PASS_TO_FIRST_COPY(Java_sigwalk_Agent_start0, jni, class, string, is_late);

	struct options *options = malloc(sizeof(*options));
	char *text = java_api_text(jni, string), marks[sizeof(options->marked_methods) + 8];
	struct error error = { "out of memory" };
	int err = options && text ? start(jni, text, is_late, options, &error) : -ENOMEM;

	if (!err)
		snprintf(marks, sizeof(marks), "%s%s%s", options->marks_requests ? "on" : "off",
			 *options->marked_methods ? "+" : "", options->marked_methods);
	free(text);
	free(options);
	events_settle();
	(is_late ? calls_report : calls_report_fatal)(err, &error);
	return err ? NULL : (*jni)->NewStringUTF(jni, marks);
}

static void define(JNIEnv *jni, const char *name, jbyteArray array)
{
	jbyte *bytes = (*jni)->GetByteArrayElements(jni, array, NULL);

	if (!bytes)
		return;

	jclass defined =
		(*jni)->DefineClass(jni, name, NULL, bytes, (*jni)->GetArrayLength(jni, array));

	(*jni)->ReleaseByteArrayElements(jni, array, bytes, JNI_ABORT);
	if (!(*jni)->ExceptionCheck(jni) && strcmp(name, "java/sigwalk/Spans") == 0)
		java_spans_bind_hooks(jni, defined);
}

JNIEXPORT void JNICALL Java_sigwalk_Agent_define0(JNIEnv *jni, jclass class, jstring name,
						  jbyteArray bytes)
{
	void (*first)(JNIEnv *, jclass, jstring, jbyteArray) =
		IN_FIRST_COPY(Java_sigwalk_Agent_define0);
	char *text = first ? NULL : java_api_text(jni, name);

	if (first)
		first(jni, class, name, bytes);
	else if (text)
		define(jni, text, bytes);
	free(text);
}
