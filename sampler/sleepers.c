#include "sampler/sleepers.h"

#include "os/clock.h"
#include "sampler/labels.h"
#include "sampler/record.h"
#include "walker/walk.h"

enum {
	MAX_WALKS = 3
};

static bool copy_labels(pid_t tid, const struct sleeper *sleeper, struct labels *labels)
{
	return (labels_are_on_virtual_threads() &&
		labels_copy(walk_sleepers_id(sleeper), labels)) ||
	       labels_copy_of_platform_thread(tid, labels);
}

/* False, with nothing recorded, if the thread has run since its clock stood at `*cpu_ns`. */
static bool record_if_still(struct sample_header header, const struct sleeper *sleeper,
			    uint64_t *cpu_ns)
{
	struct labels labels;
	bool has_labels = copy_labels((pid_t)header.tid, sleeper, &labels);
	uint64_t before_ns = *cpu_ns;
	struct record record;

	header.label_words = has_labels ? (uint16_t)trace_words_for(labels.size) : 0;
	if (!record_begin(&record, &header, has_labels ? labels.words : NULL)) {
		/* It is counted as lost, and must be walked again. */
		*cpu_ns = 0;
		return true;
	}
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

enum sleepers_result sleepers_sample(struct thread_list *java_threads, struct sample_header header,
				     uint64_t *cpu_ns)
{
	struct sleeper sleeper = { .copies = &java_threads->copies };
	struct task_wait wait;

	/* The first look decides its state. A later one only finds it in another of its short
	 * sleeps. */
	for (int walks = 0; walks < MAX_WALKS; walks++) {
		if (!tasks_read_wait((pid_t)header.tid, &wait) && walks == 0)
			return SLEEPERS_GONE;
		if (!wait.is_blocked && walks == 0)
			return SLEEPERS_RUNNING;
		if (!wait.is_blocked) {
			*cpu_ns = clock_ns(clock_of_thread((pid_t)header.tid));
			continue;
		}
		sleeper.pc = wait.pc;
		sleeper.sp = wait.sp;
		sleeper.java_thread = thread_list_find(java_threads, (pid_t)header.tid);
		if (record_if_still(header, &sleeper, cpu_ns))
			return *cpu_ns ? SLEEPERS_ASLEEP : SLEEPERS_WOKE;
	}
	record_unwalked(&header);
	return SLEEPERS_WOKE;
}
