#include "jvm/event_record.h"

#include "asgct/method_ids.h"
#include "platform/os/thread_word.h"
#include "sampler/own_sample.h"
#include "sampler/record.h"
#include "walker/java_frames.h"

#include <stdlib.h>
#include <unistd.h>

static struct thread_word muted;

void event_record_mute(bool is_muted)
{
	thread_word_set(&muted, is_muted ? &muted : NULL, NULL);
}

bool event_record_is_muted(void)
{
	return thread_word_get(&muted);
}

static void write_record(const struct sample_header *header, const uint64_t *labels,
			 const struct spans_open *spans, const char *thread_name,
			 const jvmtiFrameInfo *frames, size_t count, enum trace_mark mark_if_empty)
{
	struct record record;

	if (!record_begin(&record, header, labels))
		return;
	record_add_spans(&record, spans->words, spans->count);
	method_ids_put_thread_name(&record.trace,
				   thread_name && *thread_name ? thread_name : "virtual thread");
	method_ids_put_frames(&record.trace, frames, count);
	if (count == 0)
		trace_put(&record.trace, TRACE_MARK, mark_if_empty);
	record_commit(&record);
}

static void record_through_jvmti(jvmtiEnv *jvmti, JNIEnv *jni, const struct sample_header *header,
				 const struct other_thread *other, const uint64_t *labels,
				 const struct spans_open *spans)
{
	jthread thread = other->thread;
	/* One more than asked for: the consumer cuts, and so knows that it had to. */
	jint room = (jint)relaxed_load(sampler_shared.depth) + 1, count = 0;
	jvmtiFrameInfo *frames = malloc((size_t)room * sizeof(*frames));
	jvmtiThreadInfo info = { 0 };

	jvmtiError failure =
		frames ? (*jvmti)->GetStackTrace(jvmti, thread, 0, room, frames, &count)
		       : JVMTI_ERROR_OUT_OF_MEMORY;

	/* On any other failure the sample stays, as [unknown]. */
	if (failure == JVMTI_ERROR_THREAD_NOT_ALIVE ||
	    (other->is_still_due && !other->is_still_due(other->context))) {
		free(frames);
		return;
	}
	method_ids_name_frames(jvmti, jni, frames, (size_t)count);
	(*jvmti)->GetThreadInfo(jvmti, thread, &info);
	/* A virtual thread has no frames until a carrier first runs it. */
	write_record(header, labels, spans, info.name, frames, (size_t)count,
		     thread && !failure ? MARK_NOT_STARTED : MARK_NONE);
	(*jvmti)->Deallocate(jvmti, (unsigned char *)info.name);
	(*jni)->DeleteLocalRef(jni, info.thread_group);
	(*jni)->DeleteLocalRef(jni, info.context_class_loader);
	free(frames);
}

void event_record_own(jvmtiEnv *jvmti, JNIEnv *jni, struct sample_header header, jclass class)
{
	/* The VM never lets a Java thread block its fault signals. */
	static const sigset_t none_blocked;
	uint64_t words[OWN_SAMPLE_LABEL_WORDS];
	struct slots_current current = slots_current(&none_blocked);
	char *signature = NULL;

	(*jvmti)->GetClassSignature(jvmti, class, &signature, NULL);
	header.label_words = own_sample_labels(words, signature, current.labels);
	(*jvmti)->Deallocate(jvmti, (unsigned char *)signature);
	if (java_frames_are_known()) {
		sampler_record_caller(header, words, current.with_spans);
		return;
	}

	struct spans_open spans = { 0 };

	if (current.with_spans)
		spans_copy(current.with_spans, header.event, &spans);
	header.tid = (uint32_t)gettid();
	record_through_jvmti(jvmti, jni, &header, &(struct other_thread){ 0 }, words, &spans);
}

void event_record_other(jvmtiEnv *jvmti, JNIEnv *jni, struct sample_header header,
			const struct other_thread *other)
{
	uint64_t words[OWN_SAMPLE_LABEL_WORDS];

	header.label_words = own_sample_labels(words, other->signature, &other->copy->labels);
	record_through_jvmti(jvmti, jni, &header, other, words, &other->copy->spans);
}
