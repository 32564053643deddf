#include "sampler/siblings.h"

#include "platform/base/hash.h"
#include "sampler/cpu.h"

#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* A thread that runs for longer makes up its own difference. */
#define SHORT_NS (100 * MILLISECOND)
/* More than this is too old to go to one stack, and stays unsampled. */
#define MOST_OWED_NS (300 * MILLISECOND)

enum {
	GROUPS = 256,
	/* A sample makes up this fraction of a small difference. Chance alone then keeps the
	 * difference within TOLERANCE samples, at 3 sigma. */
	SHARE = 32,
	TOLERANCE = 12,
};

static struct siblings {
	_Atomic uint64_t key;
	_Atomic int64_t owed_ns;
} groups[GROUPS];

static uint64_t key_of_caller(const struct thread *thread)
{
	char name[KERNEL_NAME_SIZE] = "";
	uint64_t key = relaxed_load(thread->start_routine);

	syscall(SYS_prctl, PR_GET_NAME, name);
	for (const char *at = name; *at; at++)
		if (*at < '0' || *at > '9')
			key = hash_word(key, (unsigned char)*at);
	return key;
}

static uint64_t tolerance_ns(void)
{
	return TOLERANCE * MAX(relaxed_load(sampler_shared.cpu_interval_ns),
			       relaxed_load(sampler_shared.tick_ns));
}

void siblings_forget(void)
{
	for (size_t i = 0; i < GROUPS; i++)
		if (groups[i].key)
			groups[i].key = 0;
}

void siblings_leave(struct thread *thread)
{
	if (!thread->start_routine || !thread->timer_signal)
		return;

	uint64_t key = key_of_caller(thread);
	uint64_t used_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) - thread->armed_at_ns;
	struct siblings *group = &groups[key % GROUPS];
	int64_t own = (int64_t)thread->counted - thread->inherited;

	thread->start_routine = 0;
	if (used_ns >= SHORT_NS)
		return;
	if (atomic_exchange(&group->key, key) != key)
		group->owed_ns = 0;
	group->owed_ns += (int64_t)used_ns - own * (int64_t)sampler_shared.cpu_interval_ns;

	int64_t owed_ns = group->owed_ns;

	group->owed_ns -= owed_ns - cpu_within(owed_ns, tolerance_ns() + MOST_OWED_NS);
}

struct inheritance siblings_inherit(const struct thread *thread, int64_t due)
{
	uint64_t key = key_of_caller(thread);
	int64_t interval_ns = (int64_t)relaxed_load(sampler_shared.cpu_interval_ns);
	struct siblings *group = &groups[key % GROUPS];

	if (relaxed_load(group->key) != key || !interval_ns)
		return (struct inheritance){ 0 };

	int64_t owed_ns = relaxed_load(group->owed_ns);
	int64_t small_ns = cpu_within(owed_ns, tolerance_ns());
	int64_t taken_ns = owed_ns - small_ns + small_ns / SHARE;
	/* A fraction of an interval is a chance of one. */
	int64_t dither_ns = (int64_t)(hash_word(key, relaxed_load(thread->exact_origin_ns)) %
				      (uint64_t)interval_ns);
	int64_t intervals =
		MAX((taken_ns + (taken_ns < 0 ? -dither_ns : dither_ns)) / interval_ns, -due);

	group->owed_ns -= intervals * interval_ns;
	return (struct inheritance){ intervals, owed_ns != small_ns };
}
