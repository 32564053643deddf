#include "sampler/holds.h"

#include "sampler/record.h"
#include "walker/hotspot/peek.h"
#include "walker/walk.h"

bool holds_goes_on(struct guard *guard, const struct lock_hold *hold)
{
	return peek_u32(guard, hold->word) == hold->value;
}

/* A carrier may have gone on to another virtual thread. */
__attribute__((noinline)) static bool caller_has(const struct lock_hold *hold,
						 const sigset_t *blocked)
{
	struct guard guard = { 0 };

	guard_allow_trap(&guard, blocked);
	return holds_goes_on(&guard, hold) && (!hold->java_id || hold->java_thread ||
					       walk_java_thread_id(blocked) == hold->java_id);
}

void holds_on_signal(pid_t tid, const struct tick *tick)
{
	struct sampler *sampler = relaxed_load(sampler_shared.sampler);
	struct holds *holds = sampler ? sampler->wall.holds : NULL;

	for (unsigned i = 0; holds && i < holds->count; i++) {
		struct hold *hold = &holds->all[i];

		if (hold->watched != tid)
			continue;

		struct sample_header header = { .tid = (uint32_t)tid,
						.event = EVENT_WALL,
						.state = SAMPLE_STATE_HOLDER,
						.hold = hold->number };
		pid_t watched = tid;

		/* An entry is no longer watched by the time that it is rewritten. */
		if (caller_has(&hold->lock, &tick->context->uc_sigmask) &&
		    atomic_compare_exchange_strong(&hold->watched, &watched, 0))
			record_interrupted(&header, tick);
	}
}
