#include "consumer/pause_rows.h"

#include "consumer/consumer.h"
#include "consumer/track.h"
#include "platform/base/array.h"
#include "platform/os/clock.h"

#include <inttypes.h>
#include <sys/param.h>
#include <unistd.h>

void pause_rows_add(struct consumer *consumer, struct pause pause, const char *operation,
		    const char *cause)
{
	if (!consumer->config.events || !consumer->config.keeps_times)
		return;
	generation_check(consumer, 0);

	struct writer *fields = writer_rewind(&consumer->texts);

	pause.start_ns += (int64_t)(clock_ns(CLOCK_REALTIME) - clock_ns(CLOCK_MONOTONIC));
	pause.pid = getpid();
#define WRITE(name)                                                                                \
	if (pause.name)                                                                            \
		writer_printf(fields, #name "%c%" PRId64 "%c", 0, pause.name, 0);
	PAUSE_NUMBERS(WRITE)
#undef WRITE
	track_comment(fields, "operation", operation);
	track_comment(fields, "cause", cause);

	struct entry_parts parts = { ENTRY_LABELS, .data = fields->bytes, .size = fields->size };
	struct row row = { .time_ms = (uint64_t)(pause.start_ns + pause.duration_ns) / MILLISECOND,
			   .kind = ROW_PAUSE,
			   .labels = fields->err
					     ? 0
					     : dictionary_add(consumer->naming.dictionary, parts) };

	for (enum event event = 0; row.labels && event < EVENT_COUNT; event++) {
		row.event = event;
		if (consumer->tracks[event].period)
			sample_log_append(&consumer->log, &row);
	}
}

static struct pause pause_between(const struct safepoint_counts *before,
				  const struct safepoint_counts *after)
{
	return (struct pause){ .count = (int64_t)(after->count - before->count),
			       .duration_ns = (int64_t)(after->paused_ns - before->paused_ns),
			       .reaching_ns = (int64_t)(after->reaching_ns - before->reaching_ns) };
}

/* Those that only the counters tell of: before JDK 15 a safepoint may have no operation. The sums
 * lead to the end of the last. */
static void add_unnamed(struct consumer *consumer, const struct safepoint_counts *until)
{
	struct pause_rows *rows = &consumer->pause_rows;
	struct pause pause = pause_between(&rows->logged, until);
	uint64_t end_ns = rows->origin_ns ? rows->origin_ns + until->between_ns + until->paused_ns
					  : until->time_ns;

	if (pause.count <= 0 || pause.duration_ns <= 0 || until->ended == rows->logged.ended)
		return;
	pause.start_ns = (int64_t)MIN(end_ns, until->time_ns) - pause.duration_ns;
	pause_rows_add(consumer, pause, "", "");
	rows->logged = *until;
}

/* Not every pause of a collector counts as a collection, so their names tell too. */
static bool is_for_collector(const struct vm_operation *operation)
{
	static const char *const starts[] = { "G1",	"Z",	   "X",	  "Shenandoah", "Parallel",
					      "Serial", "GenColl", "CMS", "CGC",	"Collect" };

	for (size_t i = 0; i < ARRAY_COUNT(starts); i++)
		if (strncmp(operation->name, starts[i], strlen(starts[i])) == 0)
			return true;
	return false;
}

static void add_operation(struct consumer *consumer, const struct vm_operation *operation)
{
	const struct safepoint_counts *before = &operation->before, *after = &operation->after;
	struct pause pause = pause_between(before, after);

	if (pause.count)
		consumer->pause_rows.origin_ns =
			before->time_ns - after->between_ns - before->paused_ns;
	else
		pause = (struct pause){ .count = 1,
					.duration_ns =
						(int64_t)(after->time_ns - before->time_ns) };
	add_unnamed(consumer, before);
	pause.start_ns = (int64_t)before->time_ns;
	pause.kind = is_for_collector(operation) || after->collections != before->collections
			     ? PAUSE_COLLECTION
			     : PAUSE_SAFEPOINT;
	pause.heap_before = (int64_t)before->heap_bytes;
	pause.heap_after = (int64_t)after->heap_bytes;
	pause_rows_add(consumer, pause, operation->name,
		       pause.kind == PAUSE_COLLECTION ? operation->cause : "");
	consumer->pause_rows.logged = *after;
}

void pause_rows_add_safepoints(struct consumer *consumer)
{
	const struct safepoint_counts *at_start = safepoints_at_start();
	struct vm_operation operation;
	struct safepoint_counts now;

	if (!at_start)
		return;
	if (!consumer->pause_rows.logged.time_ns)
		consumer->pause_rows.logged = *at_start;
	while (safepoints_take(&operation))
		add_operation(consumer, &operation);
	if (safepoints_read(&now))
		add_unnamed(consumer, &now);
}
