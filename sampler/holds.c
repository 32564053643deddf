#include "sampler/holds.h"

#include "platform/base/hash.h"
#include "platform/os/clock.h"
#include "sampler/sleepers.h"
#include "sampler/wall.h"

/* A holder that gives no stack for this long after its last waiter is given up. */
#define TIMEOUT_NS (500 * MILLISECOND)

enum {
	MAX_LOOKS_PER_ROUND = 16
};

static struct holds *holds_in_use(void)
{
	struct sampler *sampler = sampler_shared.sampler;

	return sampler ? sampler->wall.holds : NULL;
}

/* Takes the place of the one that was wanted longest ago. */
static struct hold *entry_for(struct holds *holds, const struct lock_hold *lock, uint32_t number,
			      uint64_t now_ns)
{
	struct hold *oldest = holds->all;

	for (struct hold *hold = holds->all; hold < holds->all + holds->count; hold++) {
		if (hold->number == number && now_ns - hold->wanted_ns <= TIMEOUT_NS)
			return hold;
		oldest = hold->wanted_ns < oldest->wanted_ns ? hold : oldest;
	}
	if (holds->count < HOLDS && (!holds->count || now_ns - oldest->wanted_ns <= TIMEOUT_NS))
		oldest = &holds->all[holds->count++];
	oldest->watched = 0;
	*oldest = (struct hold){ *lock, .number = number };
	return oldest;
}

void holds_want(const struct awaited *awaited, struct sample_header *header)
{
	const struct lock_hold *lock = &awaited->hold;
	struct holds *holds = holds_in_use();

	header->flags |= awaited->is_lock ? SAMPLE_FOR_LOCK : 0;
	if (!awaited->is_lock || !lock->word || !holds)
		return;

	uint32_t number =
		(uint32_t)hash_word(hash_word(lock->java_id, lock->word), lock->value) ?: 1;

	/* A holder's own wait goes in place of its serial. */
	*(header->state == SAMPLE_STATE_HOLDER || header->state == SAMPLE_STATE_STILL_HOLDER
		  ? &header->serial
		  : &header->hold) = number;
	pthread_mutex_lock(&holds->lock);

	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);
	struct hold *hold = entry_for(holds, lock, number, now_ns);

	hold->is_wanted = true;
	hold->wanted_ns = now_ns;
	pthread_mutex_unlock(&holds->lock);
}

struct pass {
	struct thread_list *java_threads;
	struct task_files *files;
	unsigned looks_left;
};

/* Works on a copy of the entry, and returns the thread to watch, if any. */
static pid_t sample_holder(struct hold *hold, struct pass *pass)
{
	struct thread_list *java_threads = pass->java_threads;
	struct guard guard = guard_for_other_thread(&java_threads->copies);
	struct sample_header header = { .event = EVENT_WALL,
					.state = SAMPLE_STATE_STILL_HOLDER,
					.hold = hold->number };

	if (!holds_goes_on(&guard, &hold->lock))
		return hold->tid;
	if (!hold->lock.tid)
		hold->java_thread =
			lock_owners_find_holder(java_threads, &hold->lock, hold->java_thread);
	hold->tid = hold->lock.tid ?: thread_list_tid(&java_threads->copies, hold->java_thread);
	hold->is_unmounted = !hold->tid;
	header.tid = (uint32_t)hold->tid;

	struct sleeper_look look = { .cpu_ns = hold->tid ? clock_ns(clock_of_thread(hold->tid)) : 0,
				     .files = pass->files,
				     .hold = &hold->lock };

	if (!look.cpu_ns)
		return 0;
	if (look.cpu_ns == hold->cpu_ns) {
		sleepers_renew(java_threads, hold->java_thread, &hold->awaited, &header);
		record_bare(&header);
		return 0;
	}
	header.state = SAMPLE_STATE_HOLDER;

	enum sleepers_result found =
		pass->looks_left ? sleepers_sample(java_threads, header, &look) : SLEEPERS_RUNNING;

	pass->looks_left -= pass->looks_left > 0;
	hold->cpu_ns = found == SLEEPERS_ASLEEP && !look.is_hidden ? look.cpu_ns : 0;
	hold->awaited = look.awaited;
	if (found != SLEEPERS_RUNNING)
		return 0;
	if (!hold->has_been_named) {
		header.flags = SAMPLE_PROVISIONAL;
		sleepers_record_name(java_threads, header);
		hold->has_been_named = true;
	}
	return hold->tid;
}

/* False if nobody wants it. */
static bool sample_if_wanted(struct holds *holds, struct hold *hold, struct pass *pass)
{
	pthread_mutex_lock(&holds->lock);

	struct hold copy = *hold;

	hold->is_wanted &= !pass->files;
	if (clock_ns(CLOCK_MONOTONIC) - hold->wanted_ns > TIMEOUT_NS)
		hold->watched = 0;
	pthread_mutex_unlock(&holds->lock);
	if (!copy.is_wanted)
		return false;

	pid_t watched = sample_holder(&copy, pass);

	pthread_mutex_lock(&holds->lock);
	if (hold->number == copy.number) {
		hold->is_unmounted = copy.is_unmounted;
		hold->has_been_named = copy.has_been_named;
		hold->tid = copy.tid;
		hold->java_thread = copy.java_thread;
		hold->cpu_ns = copy.cpu_ns;
		hold->awaited = copy.awaited;
		hold->watched = watched;
	}
	pthread_mutex_unlock(&holds->lock);
	return true;
}

void holds_sample(struct thread_list *java_threads, struct task_files *files)
{
	struct pass pass = { java_threads, files, files ? MAX_LOOKS_PER_ROUND : 0 };
	struct holds *holds = holds_in_use();
	bool is_done[HOLDS] = { false }, goes_on = true;

	if (!holds)
		return;
	/* A holder may itself wait, and so want another. */
	while (goes_on) {
		goes_on = false;
		for (unsigned i = 0; i < holds->count; i++)
			if (!is_done[i] && sample_if_wanted(holds, &holds->all[i], &pass))
				goes_on = is_done[i] = true;
	}
	for (unsigned i = 0; i < holds->count; i++) {
		pid_t watched = holds->all[i].watched;

		if (watched)
			wall_ask_holder(watched, files);
	}
}

size_t holds_take_unmounted(struct unmounted_hold *taken)
{
	struct holds *holds = holds_in_use();
	size_t count = 0;

	if (!holds || !holds->count)
		return 0;
	pthread_mutex_lock(&holds->lock);
	for (struct hold *hold = holds->all; hold < holds->all + holds->count; hold++) {
		if (hold->is_unmounted)
			taken[count++] = (struct unmounted_hold){ hold->lock, hold->number };
		hold->is_unmounted = false;
	}
	pthread_mutex_unlock(&holds->lock);
	return count;
}
