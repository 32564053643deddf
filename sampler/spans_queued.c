#include "sampler/spans_queued.h"

#include "platform/os/clock.h"
#include "platform/os/random.h"
#include "sampler/record.h"
#include "sampler/slots.h"

#include <sys/param.h>
#include <unistd.h>

enum {
	/* Over which a long wait is spread, so that a range of time gets its part. */
	MOST_RECORDS = 8
};

bool spans_queued_is_wanted(void)
{
	return relaxed_load(sampler_shared.wall_interval_ns);
}

static void write_part(struct sample_header header, const struct spans_open *spans, uint64_t ago_ns)
{
	struct record record;

	if (!record_begin(&record, &header, NULL))
		return;
	((struct sample_header *)record.claim.words)->time_ms -= (int64_t)(ago_ns / MILLISECOND);
	record_add_spans(&record, spans->words, spans->count);
	trace_put(&record.trace, TRACE_MARK, MARK_QUEUED);
	record_commit(&record);
}

void spans_queued_record(uint64_t thread, uint64_t since_ns)
{
	uint64_t interval_ns = relaxed_load(sampler_shared.wall_interval_ns);

	if (!interval_ns)
		return;

	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC), wait_ns = now_ns - MIN(since_ns, now_ns);
	uint64_t count = random_round((double)wait_ns / (double)interval_ns);
	struct slot *slot = count ? slots_of(thread) : NULL;
	struct spans_open spans;

	if (!slot || !spans_copy(slot, EVENT_WALL, &spans))
		return;

	struct sample_header header = { .tid = (uint32_t)gettid(),
					.event = EVENT_WALL,
					.state = SAMPLE_STATE_RUNNING,
					.flags = SAMPLE_FOR_CPU };

	for (uint64_t parts = MIN(count, MOST_RECORDS), part = 0; part < parts; part++) {
		header.count = (uint32_t)(count / parts + (part < count % parts));
		header.amount = header.count * interval_ns;
		write_part(header, &spans, wait_ns - wait_ns / parts * part - wait_ns / parts / 2);
	}
}
