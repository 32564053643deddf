/* java_spans.c - the native methods for spans: those of sigwalk.Sigwalk, and of the agent's hooks.
 */
#include "agent/java_spans.h"

#include "agent/copies.h"
#include "jvm/virtual.h"
#include "platform/base/array.h"
#include "platform/os/log.h"
#include "sampler/spans_queued.h"
#include "sampler/spans_unbound.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* As much of the string as a span keeps, or more. A character takes up to three bytes. */
struct span_text {
	char bytes[3 * SPANS_NAME_SIZE + 1];
};

__attribute__((noinline)) static const char *copy_string(JNIEnv *jni, jstring string,
							 struct span_text *text)
{
	jsize length = (*jni)->GetStringLength(jni, string);

	length = MIN(length, SPANS_NAME_SIZE);
	/* Not every JVM ends it with a NUL. */
	memset(text->bytes, 0, 3 * (size_t)length + 1);
	(*jni)->GetStringUTFRegion(jni, string, 0, length, text->bytes);
	return text->bytes;
}

static inline const char *copy_span_text(JNIEnv *jni, jstring string, struct span_text *text)
{
	return string ? copy_string(jni, string, text) : NULL;
}

/* Reading a Java string costs more than the rest of a span, so the class has a bounded number of
 * names copied for good. Zero when out of memory. */
JNIEXPORT jlong JNICALL Java_sigwalk_Sigwalk_keepName0(JNIEnv *jni, jclass class, jstring name)
{
	struct span_text text;

	(void)class;
	return (jlong)(uintptr_t)strdup(copy_span_text(jni, name, &text) ?: "");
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
				    copy_span_text(jni, trace_id, &trace_text));

	if (thread)
		virtual_after_span_begins(jni, span);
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
	if (thread)
		virtual_before_span_ends(jni, (uint64_t)thread, (uint64_t)span);
	spans_end((uint64_t)thread, (uint64_t)span);
}

/* The hooks' methods are bound by the first copy, so they need no passing on. */

static jlong JNICALL enter(JNIEnv *jni, jclass class, jlong thread, jlong innermost,
			   jlong outermost, jlong queued_since)
{
	uint64_t link =
		spans_enter((uint64_t)thread,
			    (struct spans_context){ (uint64_t)innermost, (uint64_t)outermost });

	(void)class;
	if (link && queued_since)
		spans_queued_record((uint64_t)thread, (uint64_t)queued_since);
	if (thread)
		virtual_after_span_begins(jni, link);
	return (jlong)link;
}

static jlong JNICALL innermost(JNIEnv *jni, jclass class, jlong thread)
{
	struct spans_context context = spans_context_of((uint64_t)thread);
	bool is_all = context.innermost == context.outermost && !spans_queued_is_wanted();

	(void)jni;
	(void)class;
	return is_all ? (jlong)context.innermost : -(jlong)context.innermost;
}

static jlong JNICALL outermost(JNIEnv *jni, jclass class, jlong thread)
{
	(void)jni;
	(void)class;
	return (jlong)spans_context_of((uint64_t)thread).outermost;
}

static jboolean JNICALL is_open(JNIEnv *jni, jclass class, jlong span)
{
	(void)jni;
	(void)class;
	return spans_is_open((uint64_t)span);
}

static jlong JNICALL open_unbound(JNIEnv *jni, jclass class, jlong thread, jboolean is_inner,
				  jlong kept_name, jstring name, jstring trace_id)
{
	struct span_text name_text, trace_text;

	(void)class;
	return (jlong)spans_open_unbound(
		(uint64_t)thread,
		is_inner ? spans_context_of((uint64_t)thread) : (struct spans_context){ 0 },
		(const char *)(uintptr_t)kept_name ?: copy_span_text(jni, name, &name_text),
		copy_span_text(jni, trace_id, &trace_text));
}

static jboolean JNICALL is_sampled(JNIEnv *jni, jclass class, jlong span)
{
	(void)jni;
	(void)class;
	return spans_unbound_is_sampled((uint64_t)span);
}

static void JNICALL close_unbound(JNIEnv *jni, jclass class, jlong span, jstring name,
				  jstring trace_id)
{
	struct span_text name_text, trace_text;

	(void)class;
	spans_close_unbound((uint64_t)span, copy_span_text(jni, name, &name_text),
			    copy_span_text(jni, trace_id, &trace_text));
}

static void JNICALL abandon(JNIEnv *jni, jclass class, jlong span)
{
	(void)jni;
	(void)class;
	spans_abandon_unbound((uint64_t)span);
}

static void JNICALL log_text(JNIEnv *jni, jclass class, jstring line)
{
	const char *text = (*jni)->GetStringUTFChars(jni, line, NULL);

	(void)class;
	if (!text)
		return;
	log_line("%s", text);
	(*jni)->ReleaseStringUTFChars(jni, line, text);
}

#define STRING "Ljava/lang/String;"

void java_spans_bind_hooks(JNIEnv *jni, jclass spans)
{
	static const JNINativeMethod methods[] = {
		{ "keep", "(" STRING ")J", Java_sigwalk_Sigwalk_keepName0 },
		{ "begin0", "(JJ" STRING STRING ")J", Java_sigwalk_Sigwalk_beginSpan0 },
		{ "end0", "(JJ)V", Java_sigwalk_Sigwalk_endSpan0 },
		{ "enter0", "(JJJJ)J", enter },
		{ "innermost", "(J)J", innermost },
		{ "outermost", "(J)J", outermost },
		{ "isOpen", "(J)Z", is_open },
		{ "open", "(JZJ" STRING STRING ")J", open_unbound },
		{ "isSampled", "(J)Z", is_sampled },
		{ "close", "(J" STRING STRING ")V", close_unbound },
		{ "abandon", "(J)V", abandon },
		{ "log", "(" STRING ")V", log_text },
	};

	(*jni)->RegisterNatives(jni, spans, methods, ARRAY_COUNT(methods));
}
