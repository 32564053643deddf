#include "sampler/sleepers.h"

#include "platform/os/clock.h"
#include "sampler/own_sample.h"
#include "sampler/slots.h"

enum {
	MAX_WALKS = 3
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
	if (signature && !sleeper->pc)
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

enum sleepers_result sleepers_sample(struct thread_list *java_threads, struct sample_header header,
				     uint64_t *cpu_ns)
{
	struct sleeper sleeper = { .copies = &java_threads->copies };
	struct task_wait wait;

	/* The first look decides its state. A later one only finds it in another of its short
	 * sleeps. */
	for (int walks = 0; walks < MAX_WALKS; walks++) {
		if (!tasks_read_wait((pid_t)header.tid, &wait) && walks == 0)
			return judge_by_clock(&header, *cpu_ns);
		if (!wait.is_blocked && walks == 0)
			return SLEEPERS_RUNNING;
		if (!wait.is_blocked) {
			*cpu_ns = clock_ns(clock_of_thread((pid_t)header.tid));
			continue;
		}
		sleeper.pc = wait.pc;
		sleeper.sp = wait.sp;
		sleeper.java_thread = thread_list_find(java_threads, (pid_t)header.tid);

		struct sample_header asleep = header;

		if (thread_list_is_blocked(sleeper.copies, sleeper.java_thread))
			asleep.state = SAMPLE_STATE_BLOCKED;
		if (sleepers_record_if_still(asleep, NULL, &sleeper, cpu_ns))
			return *cpu_ns ? SLEEPERS_ASLEEP : SLEEPERS_WOKE;
	}
	record_unwalked(&header);
	return SLEEPERS_WOKE;
}
