/* slots.h - where a thread's labels and spans are kept.
 *
 * A virtual thread's slot is kept under its Java id, and looked up when it is sampled, so nothing
 * happens when it moves between carriers. The first slots are static, so that taking one makes no
 * system call until hundreds of threads have them at once. */
#pragma once

#include "platform/base/event.h"
#include "platform/os/thread_word.h"
#include "sampler/labels.h"
#include "sampler/shared.h"
#include "sampler/spans.h"

enum {
	SLOTS_CHUNK = 512,
	/* An owner tries a few entries at the front first, so that threads which come and go use
	 * the same slots. */
	SLOTS_FRONT_WAYS = 8,
	SLOTS_BUCKETS = 8192,
	SLOTS_BUCKET_WAYS = 16,
	SLOTS_WAYS = SLOTS_FRONT_WAYS + SLOTS_BUCKET_WAYS,
	/* The wall sampler looks for spans in this many, and leaves the rest to chance. */
	SLOTS_WATCHED = 4096,
	SLOTS_MOST = SLOTS_CHUNK + SLOTS_BUCKETS * SLOTS_BUCKET_WAYS,
};

struct slot {
	/* The owner's new labels, on its stack, while it copies them to `labels`. */
	alignas(ARCH_CACHE_LINE) const struct labels *_Atomic staged;
	_Atomic uint32_t version; /* of the labels; odd meanwhile */
	uint32_t number;
	_Atomic uint64_t *claim; /* its entry in `owners` */
	_Atomic uint64_t holder; /* as slots_holder gives it */
	_Atomic pid_t tid;	 /* zero for a virtual thread */

	_Atomic uint64_t newest_span; /* changes before `spans` is written */
	/* The innermost span at each event's last sample. Older ones that are open hold it too. */
	_Atomic uint64_t sampled_spans[EVENT_COUNT];
	_Atomic uint64_t sampled_span; /* the greatest of those */
	/* A span that ended with the one around it. Its entry is whole until another begins. */
	_Atomic uint64_t doubted_span;
	struct spans_open spans;
	struct labels labels;
};

extern struct slot_table {
	_Atomic bool has_virtual_threads, has_outgrown_front;
	struct thread_word own; /* the number of a platform thread's slot */
	_Atomic uint32_t count;
	struct slot *_Atomic chunks[SLOTS_MOST / SLOTS_CHUNK];
	alignas(ARCH_CACHE_LINE) _Atomic uint64_t owners[SLOTS_MOST];
	/* An entry gets a slot, counting from 1, when it is first claimed, and keeps it. */
	_Atomic uint32_t numbers[SLOTS_MOST];
	struct slot first_chunk[SLOTS_CHUNK];
} slot_table;

static inline size_t slots_entry(uint64_t owner, size_t way)
{
	if (way < SLOTS_FRONT_WAYS)
		return owner * SLOTS_FRONT_WAYS % SLOTS_CHUNK + way;
	return SLOTS_CHUNK + owner % SLOTS_BUCKETS * SLOTS_BUCKET_WAYS + way - SLOTS_FRONT_WAYS;
}

/* Tells a thread whether a slot is its own, sooner than looking for that would. */
static inline uint64_t slots_holder(uint64_t thread)
{
	return thread ?: ~(uint64_t)pthread_self();
}

/* Context: signal, for these three. NULL if there is none. */
static inline struct slot *slots_at(uintptr_t number)
{
	struct slot *chunk =
		number - 1 < SLOTS_MOST ? slot_table.chunks[(number - 1) / SLOTS_CHUNK] : NULL;

	return chunk ? &chunk[(number - 1) % SLOTS_CHUNK] : NULL;
}

static inline uint32_t slots_watched(void)
{
	uint32_t count = relaxed_load(slot_table.count);

	return count < SLOTS_WATCHED ? count : SLOTS_WATCHED;
}

/* `thread` is a virtual thread's id, or LABELS_OF_PLATFORM_THREAD for the caller. */
struct slot *slots_of(uint64_t thread);

/* Where a running thread's labels and spans are. A virtual thread that has none of one kind has
 * its carrier's. */
struct slots_current {
	const struct labels *labels;
	struct slot *with_spans;
};

/* `blocked` is the caller's signal mask. */
struct slots_current slots_current(const sigset_t *blocked);

/* Context: the thread in question, for these two. NULL if too many threads have one. */
struct slot *slots_claim(uint64_t thread);
/* Gives up a virtual thread's slot if nothing is in it. A platform thread keeps its own. */
void slots_release_if_empty(uint64_t thread, struct slot *slot);

/* What was copied from a thread that is not the caller. */
struct slots_copy {
	struct labels labels;
	struct spans_open spans;
};

/* Context: any thread. Copies those of a virtual thread, or else of a platform thread; either id
 * may be zero. What the thread is changing is left empty. The spans then count as sampled. */
void slots_copy(uint64_t virtual_thread, pid_t tid, enum event event, struct slots_copy *copy);

/* Context: the child of a fork, whose thread has a new tid. It keeps its labels. */
void slots_keep_after_fork(void);
