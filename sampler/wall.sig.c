#include "sampler/wall.h"

#include "platform/arch/hot.h"
#include "sampler/record.h"

__attribute__((noinline)) static void take_sample(struct thread *thread, uint32_t intervals,
						  const struct tick *tick)
{
	struct sample_header header = {
		.tid = (uint32_t)relaxed_load(thread->tid),
		.event = EVENT_WALL,
		.state = SAMPLE_STATE_RUNNING,
		.count = intervals,
		.amount = intervals * relaxed_load(sampler_shared.wall_interval_ns),
	};
	struct record record;

	if (header.amount == 0 || !record_begin_interrupted(&record, &header, tick))
		return;
	record_walk(&record, tick->context);
	record_commit(&record);
}

EVERY_SAMPLE void wall_on_signal(struct thread *thread, const struct tick *tick)
{
	if (relaxed_load(thread->wall_owed) == 0)
		return;
	/* Relaxed: a count, publishing nothing. */
	take_sample(thread, atomic_exchange_explicit(&thread->wall_owed, 0, memory_order_relaxed),
		    tick);
}
