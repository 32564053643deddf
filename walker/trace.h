/* trace.h - the words that a walk leaves in a ring record, leaf first.
 *
 * A word's top four bits are its tag. Context: signal. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum trace_tag {
	TRACE_MARK,	   /* an enum trace_mark */
	TRACE_KERNEL,	   /* a kernel address, without its top four bits, which are all ones */
	TRACE_NATIVE,	   /* a native frame: see native.h */
	TRACE_NATIVE_NOTE, /* what the native tables lacked: see native.h */
	TRACE_SITE,	   /* the rest are Java's: see java_trace.h */
	TRACE_NEW_SITE,
	TRACE_METHOD,
	TRACE_NEW_METHOD,
	TRACE_REPEAT,
	TRACE_STUB,
	TRACE_METHOD_ID,
	TRACE_THREAD_NAME,
	TRACE_CARRIER,
	TRACE_GENERATED, /* a step that the consumer must confirm: see native/generated.h */
};

/* Why frames are missing at this point of a stack. */
enum trace_mark {
	MARK_NONE,
	MARK_NOT_STARTED,
	MARK_SIGNALS_BLOCKED,
	MARK_TICK_LOCKED,  /* becomes the root, wherever it is */
	MARK_STACK_SWITCH, /* no frame: the last may have left its caller's stack */
	MARK_HIDDEN,	   /* no frame: it has replaced one */
	MARK_QUEUED,	   /* the whole stack of a task that waits for a thread */
	MARK_TRUNCATED,	   /* those after it are failures */
	MARK_UNKNOWN_CODE,
	MARK_NO_UNWIND_RULE,
	MARK_BAD_STACK,
	MARK_BAD_METHOD,
	MARK_BAD_SCOPE,
	MARK_STUB,
	MARK_INTERPRETER,
	MARK_DEOPTIMIZING,
	MARK_CONTINUATION,
	MARK_GC,
	MARK_VM_STARTING,
	MARK_NOT_WALKABLE,
	MARK_NO_JAVA_FRAME,
	MARK_COLLECTING,
	MARK_THREAD_STATE,
	MARK_SAFEPOINT,
	MARK_FROZEN,
	MARK_ASLEEP,
	MARK_COUNT,
};

struct trace {
	uint64_t *at, *end;
	bool overflowed; /* something did not fit */
	/* Kept from one walk to the next, or NULL. */
	struct recent_frames *recent;
};

enum {
	TRACE_TAG_SHIFT = 60
};

static inline uint64_t trace_word(enum trace_tag tag, uint64_t payload)
{
	return (uint64_t)tag << TRACE_TAG_SHIFT | (payload << 4 >> 4);
}

static inline enum trace_tag trace_tag_of(uint64_t word)
{
	return (enum trace_tag)(word >> TRACE_TAG_SHIFT);
}

static inline uint64_t trace_payload_of(uint64_t word)
{
	return word << 4 >> 4;
}

static inline size_t trace_words_for(size_t bytes)
{
	return (bytes + sizeof(uint64_t) - 1) / sizeof(uint64_t);
}

/* NULL if `count` more words do not fit. */
static inline uint64_t *trace_reserve(struct trace *trace, size_t count)
{
	uint64_t *words = trace->at;

	if (count > (size_t)(trace->end - words)) {
		trace->overflowed = true;
		return NULL;
	}
	trace->at += count;
	return words;
}

static inline bool trace_put(struct trace *trace, enum trace_tag tag, uint64_t payload)
{
	uint64_t *word = trace_reserve(trace, 1);

	if (word)
		*word = trace_word(tag, payload);
	return word != NULL;
}
