#include "consumer/events/open_waits.h"

#include "consumer/track.h"
#include "platform/base/hash.h"
#include "platform/os/clock.h"
#include "platform/os/random.h"
#include "sampler/own_sample.h"
#include "sampler/sleepers.h"

#define LONG_WAIT (100 * MILLISECOND)
/* In place of a time, while the waiter fills in the rest. */
#define BEGINNING UINT64_MAX

enum {
	WAYS = 16,
	GROUPS = OPEN_WAITS_SLOTS / WAYS,
	/* Of new stacks in one round, which bounds its length in a pile-up. */
	MOST_WALKS = 256,
};

static struct open_wait {
	alignas(ARCH_CACHE_LINE) _Atomic uint64_t since_ns; /* zero: the slot is free */
	_Atomic uint32_t uses;
	_Atomic pid_t tid; /* zero if the consumer does not walk it */
	_Atomic uint64_t thread, started_ns;
	const char *_Atomic signature;
	_Atomic uintptr_t pc, sp, fp;
} waits[OPEN_WAITS_SLOTS];

/* A bit for each group that has ever been used, so that the others are never touched. */
static _Atomic uint64_t used[GROUPS / 64];
/* The waits that found their group full. */
static _Atomic uint32_t without_slot[GROUPS];
static _Atomic uint64_t on_since_ns;

#define for_each_way(wait, group)                                                                  \
	for (struct open_wait * (wait) = &waits[(group)*WAYS];                                     \
	     (wait) < &waits[(group)*WAYS] + WAYS; (wait)++)

static size_t group_of(uint64_t thread)
{
	return hash_word(0, thread) % GROUPS;
}

static bool is_used(size_t group)
{
	return relaxed_load(used[group / 64]) >> group % 64 & 1;
}

/* The C library makes the clock's id of the tid, with no system call. */
static pid_t own_tid(void)
{
	clockid_t clock = 0;

	pthread_getcpuclockid(pthread_self(), &clock);
	return clock_thread_of(clock);
}

static struct own_wait begin(uint64_t thread, pid_t tid, const char *signature, struct frame caller)
{
	struct own_wait own = { clock_ns(CLOCK_MONOTONIC), .thread = thread };
	size_t group = group_of(thread);

	if (!is_used(group))
		used[group / 64] |= UINT64_C(1) << group % 64;
	for_each_way(wait, group) {
		uint64_t none = 0;

		if (relaxed_load(wait->since_ns) ||
		    !atomic_compare_exchange_strong(&wait->since_ns, &none, BEGINNING))
			continue;
		own.open = wait;
		relaxed_store(wait->uses, relaxed_load(wait->uses) + 1);
		relaxed_store(wait->tid, tid);
		relaxed_store(wait->thread, thread);
		relaxed_store(wait->started_ns, own.started_ns);
		relaxed_store(wait->signature, signature);
		relaxed_store(wait->pc, caller.pc);
		relaxed_store(wait->sp, caller.sp);
		relaxed_store(wait->fp, caller.fp);
		/* Pairs with the load in since_of. */
		atomic_store_explicit(&wait->since_ns, own.started_ns, memory_order_release);
		return own;
	}
	without_slot[group]++;
	return own;
}

struct own_wait open_waits_begin_native(const char *signature, const struct frame *caller)
{
	pid_t tid = own_tid();

	return begin((uint64_t)tid, tid, signature, *caller);
}

struct own_wait open_waits_begin_java(uint64_t thread, const char *signature)
{
	return begin(thread, signature ? own_tid() : 0, signature, (struct frame){ 0 });
}

struct sample_header open_waits_end(struct own_wait wait, uint64_t threshold_ns, uint64_t least_ns)
{
	/* The consumer frees the slot of a wait from before the event came on. */
	if (!wait.started_ns || wait.started_ns < on_since_ns)
		return (struct sample_header){ 0 };
	if (!wait.open)
		without_slot[group_of(wait.thread)]--;

	uint64_t since_ns = wait.open ? atomic_exchange(&wait.open->since_ns, 0) : wait.started_ns;
	struct sample_header header = { .event = EVENT_LOCK,
					.count = since_ns != 0,
					.amount = clock_ns(CLOCK_MONOTONIC) - since_ns };

	/* The rest of a wait that has been taken in part is always recorded. */
	if (since_ns != wait.started_ns || header.amount >= threshold_ns)
		return header;

	double chance = header.amount < least_ns ? 0 : (double)header.amount / (double)threshold_ns;

	header.count = random_fraction() < chance ? (uint32_t)random_round(1 / chance) : 0;
	header.amount = threshold_ns;
	return header;
}

void open_waits_restart(void)
{
	on_since_ns = clock_ns(CLOCK_MONOTONIC);
	for (size_t group = 0; group < GROUPS; group++)
		without_slot[group] = 0;
}

/* Zero if the slot holds no wait. */
static uint64_t since_of(const struct open_wait *wait)
{
	uint64_t since_ns = atomic_load_explicit(&wait->since_ns, memory_order_acquire);

	return since_ns == BEGINNING ? 0 : since_ns;
}

static struct open_wait *find(uint64_t thread, uint64_t *since_ns)
{
	size_t group = group_of(thread);

	for_each_way(wait, group)
		if (is_used(group) && (*since_ns = since_of(wait)) && wait->thread == thread &&
		    wait->started_ns >= on_since_ns)
			return wait;
	return NULL;
}

bool open_waits_has(uint64_t thread)
{
	return without_slot[group_of(thread)] || find(thread, &(uint64_t){ 0 });
}

struct open_wait *open_waits_find_unwalked(uint64_t thread, uint64_t now_ns, uint64_t *since_ns)
{
	struct open_wait *wait = find(thread, since_ns);

	return wait && !wait->tid && *since_ns + LONG_WAIT <= now_ns ? wait : NULL;
}

/* Never zero. */
static uint32_t ticket_of(const struct open_wait *wait)
{
	return (relaxed_load(wait->uses) * 2 + 1) * OPEN_WAITS_SLOTS + (uint32_t)(wait - waits);
}

bool open_waits_take(struct open_wait *wait, uint64_t since_ns, uint64_t now_ns)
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
	struct record record;

	if (!caller.pc && !sleeper.java_thread)
		return;
	copy_signature(sleeper.copies, wait->signature, signature);
	/* With no values, a loss is nothing, and the time stays with the waiter. */
	if (!sleepers_begin_record(&record,
				   (struct sample_header){ header.tid, .event = EVENT_LOCK },
				   signature, &sleeper))
		return;

	struct sample_header *begun = (struct sample_header *)record.claim.words;

	begun->serial = header.serial;
	begun->amount = header.amount;
	walk_waiter(&sleeper, &caller, sampler_shared.depth, &record.trace);
	if (!open_waits_take(wait, since_ns, now_ns))
		record.trace.at = record.claim.words;
	record_commit(&record);
}

/* Returns whether that took a walk. */
static bool take_time_of(struct track *track, struct open_wait *wait, uint64_t now_ns,
			 bool may_walk)
{
	struct open_waits *state = track->state;
	uint64_t since_ns = since_of(wait);
	const struct known_wait *known = &state->known[wait - waits];

	if (!since_ns || since_ns >= now_ns)
		return false;
	/* The JVM does not tell of the end of a wait that outlasts the event. */
	if (wait->started_ns < on_since_ns)
		open_waits_take(wait, since_ns, 0);
	if (wait->started_ns < on_since_ns || !wait->tid)
		return false;

	struct sample_header header = { .tid = (uint32_t)wait->tid,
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
		if (open_waits_take(wait, since_ns, now_ns))
			track_append(track, row);
		return false;
	}
	if (now_ns - since_ns < LONG_WAIT || !may_walk)
		return false;
	/* The child of a fork has the notes of its parent's threads. */
	if (!tasks_exists((pid_t)header.tid))
		open_waits_take(wait, since_ns, 0);
	else if (!thread_is_ours((pid_t)header.tid))
		record_stack(state, wait, header, since_ns, now_ns);
	return true;
}

void open_waits_take_time(struct track *track)
{
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);
	size_t walks = 0;

	for (size_t group = 0; group < GROUPS; group++)
		if (is_used(group))
			for_each_way(wait, group)
				walks += take_time_of(track, wait, now_ns, walks < MOST_WALKS);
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
