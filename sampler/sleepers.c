#include "sampler/sleepers.h"

#include "platform/os/clock.h"
#include "platform/os/libc.h"
#include "platform/os/objects.h"
#include "sampler/holds.h"
#include "sampler/own_sample.h"
#include "sampler/safepoints.h"
#include "sampler/slots.h"
#include "walker/hotspot/layout.h"
#include "walker/hotspot/peek.h"

enum {
	MAX_WALKS = 3,
	MUTEX_OWNER_WORD = 2, /* after glibc's futex; musl has the owner in that */
};

bool sleepers_begin_record(struct record *record, struct sample_header header,
			   const char *signature, const struct sleeper *sleeper)
{
	uint64_t labels[OWN_SAMPLE_LABEL_WORDS];
	struct slots_copy copy;

	slots_copy(relaxed_load(slot_table.has_virtual_threads) ? walk_sleepers_id(sleeper) : 0,
		   (pid_t)header.tid, header.event, &copy);
	header.label_words = own_sample_labels(labels, signature, &copy.labels);
	if (!record_begin(record, &header, labels))
		return false;
	record_add_spans(record, copy.spans.words, copy.spans.count);
	return true;
}

bool sleepers_record_if_still(struct sample_header header, const char *signature,
			      const struct sleeper *sleeper, uint64_t *cpu_ns)
{
	uint64_t before_ns = *cpu_ns;
	struct record record;

	if (!sleepers_begin_record(&record, header, signature, sleeper)) {
		/* It is counted as lost, and must be walked again. */
		*cpu_ns = 0;
		return true;
	}
	if (header.event == EVENT_LOCK && !sleeper->pc)
		walk_waiter(sleeper, &(struct frame){ 0 }, sampler_shared.depth, &record.trace);
	else
		walk_sleeper(sleeper, sampler_shared.depth, &record.trace);
	*cpu_ns = clock_ns(clock_of_thread((pid_t)header.tid));
	if (*cpu_ns != before_ns)
		record.trace.at = record.claim.words;
	record_commit(&record);
	return *cpu_ns == before_ns;
}

static void record_unwalked(const struct sample_header *header)
{
	struct record record;

	if (!record_begin(&record, header, NULL))
		return;
	trace_put(&record.trace, TRACE_MARK, MARK_ASLEEP);
	record_commit(&record);
}

/* /proc may be out of reach, as with no descriptors to spare. A thread that runs has a clock that
 * moves. */
static enum sleepers_result judge_by_clock(const struct sample_header *header, uint64_t cpu_ns)
{
	pid_t tid = (pid_t)header->tid;

	if (!tasks_is_hidden(tid))
		return SLEEPERS_GONE;
	if (clock_ns(clock_of_thread(tid)) != cpu_ns)
		return SLEEPERS_RUNNING;
	record_unwalked(header);
	return SLEEPERS_ASLEEP;
}

static void read_mutex_owner(struct guard *guard, struct lock_hold *hold)
{
	hold->value = peek_u32(guard, hold->word);
	hold->tid = objects_never_unload() ? libc_mutex_owner_at(NULL, hold->value, true)
					   : (pid_t)hold->value;
}

bool sleepers_find_mutex(struct guard_copies *copies, const struct task_wait *wait,
			 struct awaited *awaited)
{
	struct guard guard = guard_for_other_thread(copies);
	bool is_musl = objects_never_unload();
	unsigned words[LIBC_MUTEX_WORDS];

	if (!wait->futex || !guard_copy(&guard, words, wait->futex, sizeof(words)))
		return false;

	pid_t owner = libc_mutex_owner_at(words, wait->futex_value, is_musl);

	if (owner != LIBC_UNKNOWN_OWNER && (owner <= 0 || !tasks_exists(owner)))
		return false;
	*awaited = (struct awaited){ AWAITED_MUTEX, .is_lock = true };
	if (owner > 0)
		awaited->hold.word =
			wait->futex + (is_musl ? 0 : MUTEX_OWNER_WORD * sizeof(unsigned));
	return true;
}

void sleepers_renew(struct thread_list *java_threads, uintptr_t java_thread,
		    struct awaited *awaited, struct sample_header *header)
{
	header->flags |= safepoints_is_pausing() ? SAMPLE_IN_PAUSE : 0;
	if (awaited->kind <= AWAITED_OTHER && !awaited->is_lock)
		return;

	struct guard guard = guard_for_other_thread(&java_threads->copies);

	if (awaited->kind != AWAITED_MUTEX)
		lock_owners_renew(&guard, java_thread, awaited);
	else if (awaited->hold.word)
		read_mutex_owner(&guard, &awaited->hold);
	if (awaited->kind == AWAITED_MUTEX && awaited->hold.tid <= 0)
		header->flags |= SAMPLE_FOR_LOCK;
	else
		holds_want(awaited, header);
}

static bool jvm_is_starting(void)
{
	return hotspot_reached(HOTSPOT_TYPES) && !hotspot_reached(HOTSPOT_OBJECTS);
}

bool sleepers_heap_is_hidden(void)
{
	return jvm_is_starting() || safepoints_is_pausing();
}

/* Sets the header's state, flags and hold. */
static void explain_sleep(struct thread_list *java_threads, const struct task_wait *wait,
			  struct sleeper_look *look, struct sample_header *header,
			  char signature[AWAITED_SIGNATURE_SIZE])
{
	struct guard guard = guard_for_other_thread(&java_threads->copies);

	look->is_hidden = jvm_is_starting();
	look->is_hidden |=
		!lock_owners_find_awaited(&guard, look->java_thread, 0, &look->awaited, signature);
	if (!look->awaited.kind && lock_owners_is_in_vm(&guard, look->java_thread))
		header->flags |= SAMPLE_IN_VM;
	if (look->java_thread && wait->futex && safepoints_is_pausing() &&
	    safepoints_is_barrier(wait->futex_value))
		header->flags |= SAMPLE_AT_BARRIER;
	if (!look->awaited.kind && sleepers_find_mutex(&java_threads->copies, wait, &look->awaited))
		memcpy(signature, SLEEPERS_MUTEX_SIGNATURE, sizeof(SLEEPERS_MUTEX_SIGNATURE));
	if (header->state == SAMPLE_STATE_SLEEPING &&
	    thread_list_is_blocked(&java_threads->copies, look->java_thread))
		header->state = SAMPLE_STATE_BLOCKED;
	sleepers_renew(java_threads, look->java_thread, &look->awaited, header);
}

static bool has_let_go(struct thread_list *java_threads, const struct lock_hold *hold)
{
	struct guard guard = guard_for_other_thread(&java_threads->copies);

	return hold && !holds_goes_on(&guard, hold);
}

enum sleepers_result sleepers_sample(struct thread_list *java_threads, struct sample_header header,
				     struct sleeper_look *look)
{
	struct sleeper sleeper = { .copies = &java_threads->copies };
	char signature[AWAITED_SIGNATURE_SIZE];
	struct task_wait wait;

	/* The first look decides its state. A later one only finds it in another of its short
	 * sleeps. */
	for (int walks = 0; walks < MAX_WALKS; walks++) {
		if (!tasks_read_wait(look->files, (pid_t)header.tid, &wait) && walks == 0)
			return judge_by_clock(&header, look->cpu_ns);
		if ((!wait.is_blocked && walks == 0) || has_let_go(java_threads, look->hold))
			return SLEEPERS_RUNNING;
		if (!wait.is_blocked) {
			look->cpu_ns = clock_ns(clock_of_thread((pid_t)header.tid));
			continue;
		}
		sleeper.pc = wait.pc;
		sleeper.sp = wait.sp;
		sleeper.java_thread = look->java_thread =
			thread_list_find(java_threads, (pid_t)header.tid);

		struct sample_header asleep = header;

		explain_sleep(java_threads, &wait, look, &asleep, signature);
		if (sleepers_record_if_still(asleep, *signature ? signature : NULL, &sleeper,
					     &look->cpu_ns))
			return look->cpu_ns ? SLEEPERS_ASLEEP : SLEEPERS_WOKE;
	}
	if (look->hold)
		return SLEEPERS_RUNNING;
	record_unwalked(&header);
	return SLEEPERS_WOKE;
}

void sleepers_record_name(struct thread_list *java_threads, struct sample_header header)
{
	struct sleeper thread = { .java_thread = thread_list_find(java_threads, (pid_t)header.tid),
				  .copies = &java_threads->copies };
	struct guard guard = guard_for_other_thread(&java_threads->copies);
	struct record record;

	if (!sleepers_begin_record(&record, header, NULL, &thread))
		return;
	if (header.state == SAMPLE_STATE_HOLDER && thread.java_thread)
		walk_sleepers_name(&thread, lock_owners_is_carrying(&guard, thread.java_thread),
				   &record.trace);
	record_commit(&record);
}
