#include "sampler/wall.h"

#include "platform/arch/hot.h"
#include "sampler/holds.h"
#include "sampler/record.h"

/* Returns whether the thread is watched as a holder. */
__attribute__((noinline)) static bool take_sample(struct thread *thread, const struct tick *tick)
{
	/* The serial changes only while nothing is owed, so it is read first. */
	uint32_t serial = thread->wall.owed_serial, owed = atomic_exchange(&thread->wall_owed, 0);
	uint32_t intervals = owed & WALL_OWED_INTERVALS;
	struct sample_header header = {
		.tid = (uint32_t)relaxed_load(thread->tid),
		.event = EVENT_WALL,
		.state = SAMPLE_STATE_RUNNING,
		.serial = serial,
		.count = intervals,
		.amount = intervals * relaxed_load(sampler_shared.wall_interval_ns),
		.flags = owed & WALL_OWED_QUEUED ? SAMPLE_WAS_QUEUED : 0,
	};

	if (header.amount || header.flags)
		record_interrupted(&header, tick);
	return owed & WALL_OWED_WATCHED;
}

EVERY_SAMPLE void wall_on_signal(struct thread *thread, const struct tick *tick)
{
	if (relaxed_load(thread->wall_owed) && take_sample(thread, tick))
		holds_on_signal(relaxed_load(thread->tid), tick);
}
