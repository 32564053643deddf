#include "sampler/wall.h"

#include "arch/arch.h"
#include "arch/hot.h"
#include "base/hash.h"
#include "sampler/record.h"

#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

/* After EINTR a program may go on to sleep somewhere else. One that shows the same stack twice
 * has a loop that retries. */
static bool will_sleep_here_again(struct thread *thread, const ucontext_t *context,
				  const uint64_t *trace, const uint64_t *end)
{
	uint64_t hash = 0, before = relaxed_load(thread->wall.trace_hash);

	if (interrupted_syscall_fails(context))
		for (; trace < end; trace++)
			hash = hash_word(hash, *trace);
	relaxed_store(thread->wall.trace_hash, hash);
	return interrupted_syscall_restarts(context) || (hash && hash == before);
}

__attribute__((noinline)) static uint32_t count_of_next_sleep(void)
{
	struct rusage usage;

	if (syscall(SYS_getrusage, RUSAGE_THREAD, &usage) != 0)
		return 0;
	return (uint32_t)usage.ru_nvcsw + 1;
}

__attribute__((noinline)) static void take_sample(struct thread *thread, uint32_t intervals,
						  const ucontext_t *context)
{
	bool asleep = interrupted_syscall_restarts(context) || interrupted_syscall_fails(context);
	struct sample_header header = {
		.tid = (uint32_t)relaxed_load(thread->tid),
		.event = EVENT_WALL,
		.state = asleep ? SAMPLE_STATE_SLEEPING : SAMPLE_STATE_RUNNING,
		.serial = relaxed_load(thread->wall.serial) + 1,
		.count = intervals,
		.amount = intervals * relaxed_load(sampler_shared.wall_interval_ns),
	};
	struct record record;

	relaxed_store(thread->wall.asleep_at, 0);
	if (header.amount == 0 || !record_begin_interrupted(&record, &header, context))
		return;

	const uint64_t *trace = record.trace.at;

	record_walk(&record, context);

	bool stays = will_sleep_here_again(thread, context, trace, record.trace.at);

	relaxed_store(thread->wall.serial, header.serial);
	record_commit(&record);
	/* Pairs with find_rest's acquire: the serial is that of this sample. */
	if (stays)
		atomic_store_explicit(&thread->wall.asleep_at, count_of_next_sleep(),
				      memory_order_release);
}

EVERY_SAMPLE void wall_on_signal(struct thread *thread, const ucontext_t *context)
{
	if (relaxed_load(thread->wall_owed) == 0)
		return;
	/* Relaxed: a count, publishing nothing. */
	take_sample(thread, atomic_exchange_explicit(&thread->wall_owed, 0, memory_order_relaxed),
		    context);
}
