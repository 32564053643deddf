/* java_trace.h - how Java frames are written in a trace. Context: signal.
 *
 *   TRACE_SITE         a compiled frame that the map cache knew; the payload is the site's id
 *   TRACE_NEW_SITE     one that it did not: the payload counts its scopes. A struct trace_site
 *                      follows, then a TRACE_METHOD for each scope, innermost first
 *   TRACE_METHOD       a struct trace_method
 *   TRACE_NEW_METHOD   no frame: the payload counts the words of the struct method_copy behind it.
 *                      It comes before its first use, which may be inside a TRACE_NEW_SITE
 *   TRACE_REPEAT       the frame before, that many times more
 *   TRACE_STUB         the payload is the pc; the next word is the address of its blob's name
 *   TRACE_METHOD_ID    the payload is a bci and the next word a jmethodID
 *   TRACE_THREAD_NAME  no frame: a struct trace_name, then the text
 *   TRACE_CARRIER      no frame: a virtual thread ends here, and its carrier's frames follow */
#pragma once

#include "walker/trace.h"

/* What a site's pc is. But for the first, a trace has only the compiled method itself, and the
 * consumer finds what is inlined there. */
enum site_kind {
	SITE_SAFEPOINT,
	SITE_RETURN, /* from a routine, to a frame that is whole */
	/* At these two the frame may be half built. */
	SITE_IN_CALL, /* the last byte of any other call */
	SITE_INTERRUPTED,
};

struct trace_site {
	uint64_t pc, nmethod;
	uint32_t compile_id;
	uint32_t frame_size : 28, kind : 2;
	/* On OpenJ9 the trace has what is inlined at any pc, as far as that can be told. `nmethod`
	 * is then the pc, and `compile_id` a stamp, or zero if the site is not to be kept. */
	uint32_t is_decoded : 1, is_partial : 1;
};

enum {
	TRACE_SITE_WORDS = sizeof(struct trace_site) / sizeof(uint64_t),
	TRACE_NO_BCI = UINT16_MAX, /* it is not known, so the frame has no line */
};

struct trace_method {
	/* The method table's id or, if `copied`, which TRACE_NEW_METHOD of this trace it is. */
	uint32_t id;
	uint16_t bci;
	bool copied, interpreted;
};

#define TRACE_METHOD_COPIED (UINT64_C(1) << 48)
#define TRACE_METHOD_INTERPRETED (UINT64_C(1) << 49)

static inline uint64_t trace_method_payload(struct trace_method method)
{
	return method.id | (uint64_t)method.bci << 32 | (method.copied ? TRACE_METHOD_COPIED : 0) |
	       (method.interpreted ? TRACE_METHOD_INTERPRETED : 0);
}

static inline struct trace_method trace_method_of(uint64_t word)
{
	return (struct trace_method){ (uint32_t)word, (uint16_t)(word >> 32),
				      word & TRACE_METHOD_COPIED, word & TRACE_METHOD_INTERPRETED };
}

enum {
	TRACE_METHOD_ID_WORDS = 2
};

/* A negative bci stands for a method's entry, or for a native method. */
static inline void trace_write_method_id(uint64_t *item, uintptr_t id, int bci)
{
	item[0] = trace_word(TRACE_METHOD_ID, bci > 0 ? (uint16_t)bci : 0);
	item[1] = id;
}

enum {
	TRACE_NAME_MAX = 512
};

struct trace_name {
	uint16_t size; /* bytes of Latin-1 or UTF-16 */
	bool utf16, is_virtual;
};

static inline uint64_t trace_name_word(struct trace_name name)
{
	return trace_word(TRACE_THREAD_NAME, name.size | name.utf16 << 16 | name.is_virtual << 17);
}

static inline struct trace_name trace_name_of(uint64_t word)
{
	return (struct trace_name){ (uint16_t)word, word >> 16 & 1, word >> 17 & 1 };
}
