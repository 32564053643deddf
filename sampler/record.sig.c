#include "sampler/record.h"
#include "platform/arch/hot.h"
#include "sampler/slots.h"
#include "walker/recent_frames.h"
#include "walker/walk.h"

#include <sched.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

_Static_assert(sizeof(struct recent_frames) <= RINGBUF_SCRATCH_WORDS * sizeof(uint64_t),
	       "a ring's scratch holds them");

bool record_lose(const struct sample_header *header)
{
	struct ringbuf *rings = relaxed_load(sampler_shared.rings);

	/* Only the child of a fork has none, and it is not sampling. */
	if (!rings)
		return false;
	ringbuf_lose(rings, header->event, header->amount);
	ringbuf_lose(rings, EVENT_COUNT + header->event, header->count);
	return false;
}

static uint64_t *copy_words(uint64_t *to, const uint64_t *from, size_t words)
{
	if (!from)
		return to;
	memcpy(to, from, words * sizeof(*from));
	return to + words;
}

static int64_t now_ms(void)
{
	vdso_clock_fn *read_clock = relaxed_load(sampler_shared.clock);
	struct timespec now = { 0 };

	if (read_clock)
		read_clock(CLOCK_REALTIME, &now);
	else
		syscall(SYS_clock_gettime, CLOCK_REALTIME, &now);
	return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

EVERY_SAMPLE bool record_begin(struct record *record, const struct sample_header *header,
			       const uint64_t *labels)
{
	/* A JVM's event comes with no signal to order it after the rings were made. */
	struct ringbuf *rings = atomic_load_explicit(&sampler_shared.rings, memory_order_acquire);
	struct ringbuf_claim *claim = &record->claim;

	if (!rings || !ringbuf_claim(rings, sched_getcpu(), claim))
		return record_lose(header);
	memcpy(claim->words, header, sizeof(*header));
	((struct sample_header *)claim->words)->time_ms = now_ms();
	record->trace = (struct trace){
		.at = copy_words(claim->words + SAMPLE_HEADER_WORDS, labels, header->label_words),
		.end = claim->words + claim->room,
		.recent = claim->scratch,
	};
	return true;
}

void record_add_spans(struct record *record, const uint64_t *spans, size_t words)
{
	((struct sample_header *)record->claim.words)->span_words = (uint8_t)words;
	record->trace.at = copy_words(record->trace.at, spans, words);
}

EVERY_SAMPLE void record_add_own_spans(struct record *record, struct slot *slot)
{
	if (!slot)
		return;

	struct sample_header *header = (struct sample_header *)record->claim.words;

	header->span_words = (uint8_t)spans_sample(slot, header->event, record->trace.at);
	record->trace.at += header->span_words;
}

/* An alternate stack has no guard page: what lies below it is the host's data. */
static bool alternate_stack_is_short(const ucontext_t *context)
{
	uintptr_t room = (uintptr_t)__builtin_frame_address(0) - (uintptr_t)context->uc_stack.ss_sp;

	return room < context->uc_stack.ss_size && room < HANDLER_STACK_BYTES;
}

EVERY_SAMPLE bool record_begin_interrupted(struct record *record,
					   const struct sample_header *header,
					   const struct tick *tick)
{
	const ucontext_t *context = tick->context;

	if (alternate_stack_is_short(context))
		return record_lose(header);

	struct slots_current current = slots_current(&context->uc_sigmask);
	const struct labels *labels = current.labels;
	struct sample_header labelled = *header;

	labelled.label_words = labels ? (uint8_t)trace_words_for(labels->size) : 0;
	if (!record_begin(record, &labelled, labels ? labels->words : NULL))
		return false;
	record_add_own_spans(record, current.with_spans);
	if (tick->was_blocked)
		trace_put(&record->trace, TRACE_MARK, MARK_SIGNALS_BLOCKED);
	return true;
}

EVERY_SAMPLE void record_walk(struct record *record, const ucontext_t *context)
{
	sampler_walk_fn *walk = relaxed_load(sampler_shared.walk);
	unsigned depth = relaxed_load(sampler_shared.depth);

	if (walk)
		walk(context, depth, &record->trace);
	else
		walk_interrupted(context, depth, &record->trace);
}

EVERY_SAMPLE void record_commit(struct record *record)
{
	ringbuf_commit(relaxed_load(sampler_shared.rings), &record->claim,
		       (size_t)(record->trace.at - record->claim.words));
}

void record_interrupted(const struct sample_header *header, const struct tick *tick)
{
	struct record record;

	if (!record_begin_interrupted(&record, header, tick))
		return;
	record_walk(&record, tick->context);
	record_commit(&record);
}

void record_bare(const struct sample_header *header)
{
	struct record record;

	if (record_begin(&record, header, NULL))
		record_commit(&record);
}
