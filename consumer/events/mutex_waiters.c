#include "consumer/events/mutex_waiters.h"

#include "consumer/events/open_waits.h"
#include "platform/os/clock.h"
#include "platform/os/pace.h"
#include "platform/os/tasks.h"
#include "platform/os/thread.h"
#include "sampler/sleepers.h"
#include "sampler/wall.h"

#include <errno.h>
#include <stdlib.h>

/* What a poll found of a thread. It holds for as long as the thread's CPU clock stands still. */
struct sighting {
	uint64_t cpu_ns;
	uintptr_t pc, sp; /* zero unless it sleeps on a mutex */
};

struct polls {
	struct map before, now; /* tid to sighting */
	struct pace pace;
	uint64_t elapsed_ns;
	struct guard_copies copies;
};

static void look_at(long listed, void *context)
{
	struct polls *polls = context;
	pid_t tid = (pid_t)listed;
	uint64_t cpu_ns = thread_is_ours(tid) ? 0 : clock_ns(clock_of_thread(tid));
	struct sighting *seen = map_get(&polls->before, (uint64_t)tid) ?: calloc(1, sizeof(*seen));
	struct task_wait wait;

	map_remove(&polls->before, (uint64_t)tid);
	if (!seen || !map_put(&polls->now, (uint64_t)tid, seen)) {
		free(seen);
		return;
	}

	bool has_run = cpu_ns != seen->cpu_ns;

	if (has_run) {
		*seen = (struct sighting){ .cpu_ns = cpu_ns };
		if (tasks_read_wait(NULL, tid, &wait) &&
		    sleepers_find_mutex(&polls->copies, &wait, &(struct awaited){ 0 }) &&
		    !open_waits_has((uint64_t)tid))
			*seen = (struct sighting){ cpu_ns, wait.pc, wait.sp };
	}
	if (seen->pc)
		sleepers_record_if_still(
			(struct sample_header){ .tid = (uint32_t)tid,
						.event = EVENT_LOCK,
						.count = has_run,
						.amount = polls->elapsed_ns },
			SLEEPERS_MUTEX_SIGNATURE,
			&(struct sleeper){ seen->pc, seen->sp, .copies = &polls->copies }, &cpu_ns);
}

static void forget(struct map *sightings)
{
	map_for_each(entry, sightings)
		free(entry->value);
	map_clear(sightings);
}

static uint64_t run(void *context)
{
	struct polls *polls = context;

	polls->elapsed_ns = pace_begin(&polls->pace);
	if (polls->elapsed_ns)
		tasks_list(look_at, polls);
	forget(&polls->before);
	polls->before = polls->now;
	polls->now = (struct map){ 0 };
	return pace_end(&polls->pace, WAITS_POLL_NS, WAITS_POLL_SHARE);
}

int mutex_waiters_start(struct sampler *sampler, struct polls **polls)
{
	if (*polls)
		return 0;
	*polls = calloc(1, sizeof(**polls));

	int err = *polls ? wall_set_poll(sampler, run, *polls) : -ENOMEM;

	if (err)
		mutex_waiters_stop(sampler, polls);
	return err;
}

void mutex_waiters_stop(struct sampler *sampler, struct polls **polls)
{
	if (!*polls)
		return;
	wall_set_poll(sampler, NULL, NULL);
	forget(&(*polls)->before);
	free(*polls);
	*polls = NULL;
}
