#include "consumer/events/open_waits.h"

#include "consumer/track.h"
#include "platform/base/hash.h"
#include "platform/os/clock.h"
#include "sampler/own_sample.h"
#include "sampler/record.h"
#include "sampler/slots.h"

#define LONG_WAIT (100 * MILLISECOND)
/* In place of a time, while the waiter fills in the rest. */
#define BEGINNING UINT64_MAX

enum {
	WAYS = 16,
	/* Of new stacks in one round, which bounds its length in a pile-up. */
	MOST_WALKS = 256,
};

static struct open_wait {
	alignas(ARCH_CACHE_LINE) _Atomic uint64_t since_ns; /* zero: the slot is free */
	_Atomic uint32_t uses;
	_Atomic clockid_t clock; /* which the C library makes of the tid, with no system call */
	const char *_Atomic signature;
	_Atomic uintptr_t pc, sp, fp;
} waits[OPEN_WAITS_SLOTS];

/* A bit for each WAYS slots that have ever been used, so that the others are never touched. */
static _Atomic uint64_t used[OPEN_WAITS_SLOTS / WAYS / 64];

static void fill(struct open_wait *wait, const char *signature, struct frame caller)
{
	clockid_t clock = 0;

	pthread_getcpuclockid(pthread_self(), &clock);
	relaxed_store(wait->uses, relaxed_load(wait->uses) + 1);
	relaxed_store(wait->clock, clock);
	relaxed_store(wait->signature, signature);
	relaxed_store(wait->pc, caller.pc);
	relaxed_store(wait->sp, caller.sp);
	relaxed_store(wait->fp, caller.fp);
}

struct open_wait *open_waits_begin(uint64_t now_ns, const char *signature,
				   const struct frame *caller)
{
	size_t group =
		hash_word(0, (uintptr_t)__builtin_thread_pointer()) % (OPEN_WAITS_SLOTS / WAYS);

	if (!(relaxed_load(used[group / 64]) >> group % 64 & 1))
		used[group / 64] |= UINT64_C(1) << group % 64;
	for (struct open_wait *wait = &waits[group * WAYS]; wait < &waits[group * WAYS] + WAYS;
	     wait++) {
		uint64_t none = 0;

		if (relaxed_load(wait->since_ns) ||
		    !atomic_compare_exchange_strong(&wait->since_ns, &none, BEGINNING))
			continue;
		fill(wait, signature, caller ? *caller : (struct frame){ 0 });
		/* Pairs with the load in open_waits_take_time. */
		atomic_store_explicit(&wait->since_ns, now_ns, memory_order_release);
		return wait;
	}
	return NULL;
}

uint64_t open_waits_end(struct open_wait *wait)
{
	return atomic_exchange(&wait->since_ns, 0);
}

/* Never zero. */
static uint32_t ticket_of(const struct open_wait *wait)
{
	return (relaxed_load(wait->uses) * 2 + 1) * OPEN_WAITS_SLOTS + (uint32_t)(wait - waits);
}

/* Fails if that wait has ended, in which case whatever was read of it means nothing. */
static bool take(struct open_wait *wait, uint64_t since_ns, uint64_t now_ns)
{
	return atomic_compare_exchange_strong(&wait->since_ns, &since_ns, now_ns);
}

/* The waiter may free the text at any moment. */
static void copy_signature(struct guard_copies *copies, const char *from,
			   char to[OWN_SAMPLE_MAX_SIGNATURE + 1])
{
	struct guard guard = guard_for_other_thread(copies);
	size_t length = 0;

	for (; length < OWN_SAMPLE_MAX_SIGNATURE; length++) {
		uintptr_t at = (uintptr_t)from + length;
		struct guard_word word = guard_read(&guard, at - at % sizeof(word.value));

		to[length] = (char)(word.failed ? 0 : word.value >> 8 * (at % sizeof(word.value)));
		if (!to[length])
			break;
	}
	to[length] = '\0';
}

static void record_stack(struct open_waits *state, struct open_wait *wait,
			 struct sample_header header, uint64_t since_ns, uint64_t now_ns)
{
	struct frame caller = { wait->pc, wait->sp, wait->fp, NULL };
	struct sleeper sleeper = { .java_thread = caller.pc ? 0
							    : thread_list_find(&state->java_threads,
									       (pid_t)header.tid),
				   .copies = &state->java_threads.copies };
	char signature[OWN_SAMPLE_MAX_SIGNATURE + 1];
	uint64_t labels[OWN_SAMPLE_LABEL_WORDS];
	struct slots_copy copy;
	struct record record;

	if (!caller.pc && !sleeper.java_thread)
		return;
	copy_signature(sleeper.copies, wait->signature, signature);
	slots_copy(relaxed_load(slot_table.has_virtual_threads) ? walk_sleepers_id(&sleeper) : 0,
		   (pid_t)header.tid, EVENT_LOCK, &copy);
	header.label_words = own_sample_labels(labels, signature, &copy.labels);
	/* With no count, a loss is nothing, and the time stays with the waiter. */
	if (!record_begin(&record,
			  &(struct sample_header){ .event = EVENT_LOCK,
						   .label_words = header.label_words },
			  labels))
		return;
	header.time_ms = ((struct sample_header *)record.claim.words)->time_ms;
	memcpy(record.claim.words, &header, sizeof(header));
	record_add_spans(&record, copy.spans.words, copy.spans.count);
	walk_waiter(&sleeper, &caller, sampler_shared.depth, &record.trace);
	if (!take(wait, since_ns, now_ns))
		record.trace.at = record.claim.words;
	record_commit(&record);
}

/* Returns whether that took a walk. */
static bool take_time_of(struct track *track, struct open_wait *wait, uint64_t now_ns,
			 bool may_walk)
{
	struct open_waits *state = track->state;
	uint64_t since_ns = atomic_load_explicit(&wait->since_ns, memory_order_acquire);
	const struct known_wait *known = &state->known[wait - waits];

	if (!since_ns || since_ns >= now_ns)
		return false;

	struct sample_header header = { .tid = (uint32_t)clock_thread_of(wait->clock),
					.event = EVENT_LOCK,
					.serial = ticket_of(wait),
					.amount = now_ns - since_ns,
					.time_ms =
						(int64_t)(clock_ns(CLOCK_REALTIME) / MILLISECOND) };

	if (known->ticket == header.serial) {
		struct row row = track_row_of(track, &header);

		row.stack = known->stack;
		row.labels = known->labels;
		row.span = known->span;
		if (take(wait, since_ns, now_ns))
			track_append(track, row);
		return false;
	}
	if (now_ns - since_ns < LONG_WAIT || !may_walk)
		return false;
	/* The child of a fork has the notes of its parent's threads, and the JVM does not tell of
	 * the end of a wait that outlasts the event. */
	if (!tasks_exists((pid_t)header.tid))
		take(wait, since_ns, 0);
	else if (since_ns >= state->on_since_ns && !thread_is_ours((pid_t)header.tid))
		record_stack(state, wait, header, since_ns, now_ns);
	return true;
}

void open_waits_take_time(struct track *track)
{
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);
	size_t walks = 0;

	for (size_t group = 0; group < OPEN_WAITS_SLOTS / WAYS; group++)
		for (size_t way = 0; way < WAYS && used[group / 64] >> group % 64 & 1; way++)
			walks += take_time_of(track, &waits[group * WAYS + way], now_ns,
					      walks < MOST_WALKS);
}

void open_waits_note(struct track *track, const struct sample_header *header, const struct row *row)
{
	if (header->serial)
		((struct open_waits *)track->state)->known[header->serial % OPEN_WAITS_SLOTS] =
			(struct known_wait){ header->serial, row->stack, row->labels, row->span };
}

/* Those that still wait are walked again. */
void open_waits_carry(struct track *track)
{
	struct open_waits *state = track->state;

	for (size_t slot = 0; slot < OPEN_WAITS_SLOTS; slot++)
		if (state->known[slot].ticket)
			state->known[slot].ticket = 0;
}

void open_waits_clear(struct track *track)
{
	map_clear(&((struct open_waits *)track->state)->java_threads.by_tid);
}
