#include "jvm/event_record.h"

#include "asgct/method_ids.h"
#include "jvm/lookup.h"
#include "jvm/virtual.h"
#include "platform/os/thread_word.h"
#include "sampler/own_sample.h"
#include "sampler/record.h"
#include "walker/hotspot/heap.h"
#include "walker/java_frames.h"

#include <stdlib.h>
#include <unistd.h>

#define UNNAMED "virtual thread"

enum {
	FIRST_JDK_WITH_VIRTUAL_HANDSHAKES = 22
};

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
				   thread_name && *thread_name ? thread_name : UNNAMED);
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

static void put_unmounted(uintptr_t slot, struct trace *trace)
{
	static struct guard_copies copies;
	struct guard guard = guard_for_other_thread(&copies);
	uint64_t epoch = heap_epoch(), *first = trace->at;

	if (!heap_copy_thread_name(&guard, heap_root(&guard, slot), true, trace) ||
	    !heap_unmoved(epoch)) {
		trace->at = first;
		method_ids_put_thread_name(trace, UNNAMED);
	}
	walk_unmounted(slot, &copies, sampler_shared.depth, trace);
}

/* Before JDK 22 JVMTI stops the world for the stack of an unmounted thread. False for any other. */
static bool record_if_unmounted(JNIEnv *jni, const struct sample_header *header,
				const struct other_thread *other, const uint64_t *labels)
{
	if (hotspot.version >= FIRST_JDK_WITH_VIRTUAL_HANDSHAKES ||
	    !hotspot.heap.virtual_continuation || !hotspot.heap.chunk_stack ||
	    !hotspot.heap.continuation_mounted || !virtual_is_unmounted(jni, other->thread))
		return false;

	/* This waits for a pause to end, and has a concurrent collector move the object. */
	jobject global = (*jni)->NewGlobalRef(jni, other->thread);
	struct record record;

	if (global && (!other->is_still_due || other->is_still_due(other->context)) &&
	    record_begin(&record, header, labels)) {
		record_add_spans(&record, other->copy->spans.words, other->copy->spans.count);
		put_unmounted(lookup_slot_of(global), &record.trace);
		record_commit(&record);
	}
	(*jni)->DeleteGlobalRef(jni, global);
	return global;
}

void event_record_other(jvmtiEnv *jvmti, JNIEnv *jni, struct sample_header header,
			const struct other_thread *other)
{
	uint64_t words[OWN_SAMPLE_LABEL_WORDS];

	header.label_words = own_sample_labels(words, other->signature, &other->copy->labels);
	if (!record_if_unmounted(jni, &header, other, words))
		record_through_jvmti(jvmti, jni, &header, other, words, &other->copy->spans);
}
