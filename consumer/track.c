#include "consumer/track.h"

#include "consumer/annotations.h"
#include "consumer/consumer.h"
#include "platform/os/clock.h"
#include "pprof/causes.h"
#include "sampler/record.h"

#include <sys/param.h>

struct row track_row_of(const struct track *track, const struct sample_header *header)
{
	return (struct row){ .time_ms = (uint64_t)header->time_ms,
			     .event = track->event,
			     .count = header->count,
			     .amount = header->amount };
}

static void append(struct track *track, struct row row)
{
	struct consumer *consumer = track->consumer;
	bool is_lost = !row.stack;

	if (is_lost) {
		row.stack = naming_marked_stack(&consumer->naming, "[lost]");
		row.labels = 0;
	}
	/* Out of memory, the rings keep the count for a later round. */
	if (!row.stack || !sample_log_append(&consumer->log, &row))
		record_lose(&(struct sample_header){
			.event = row.event, .count = row.count, .amount = row.amount });
	else if (is_lost)
		consumer->counters.lost += row.count;
}

/* Each part lies in the middle of its step. */
static void append_over_its_time(struct track *track, struct row row)
{
	uint64_t length_ms = row.amount / MILLISECOND, rows = 1 + length_ms / ROW_MAX_LENGTH_MS;
	uint64_t start_ms = row.time_ms - length_ms;
	struct row part = row;

	for (uint64_t i = 1; i <= rows; i++) {
		part.time_ms = start_ms + length_ms * i / rows - ROW_STEP_MS / 2;
		part.length_ms = length_ms / rows - ROW_STEP_MS;
		part.amount = row.amount / rows + (i == rows ? row.amount % rows : 0);
		part.count = i == rows ? row.count : 0;
		append(track, part);
	}
}

void track_append(struct track *track, struct row row)
{
	if (track->source->amount_is_time_before && row.count <= 1 &&
	    row.amount >= 2 * MILLISECOND * ROW_STEP_MS)
		append_over_its_time(track, row);
	else
		append(track, row);
}

void track_spread(struct track *track, const char *marker, uint64_t count, uint64_t since_ns)
{
	if (count == 0)
		return;

	struct consumer *consumer = track->consumer;
	uint64_t length_ms =
		(clock_ns(CLOCK_MONOTONIC) - MAX(since_ns, consumer->checkpoint_ns)) / MILLISECOND;
	uint64_t start_ms = clock_ns(CLOCK_REALTIME) / MILLISECOND - length_ms;
	uint64_t rows = MIN(count, 1 + length_ms / ROW_MAX_LENGTH_MS + count / UINT32_MAX);
	struct row row = { .event = track->event,
			   .stack = naming_marked_stack(&consumer->naming, marker) };

	for (uint64_t i = 0; i < rows; i++) {
		row.count = (uint32_t)(count / rows + (i < count % rows));
		row.amount = row.count * track->period;

		/* Each period lies in the middle of its part of the time. */
		uint64_t part_ms = length_ms / rows, margin_ms = part_ms / row.count / 2;

		row.length_ms = MIN(part_ms - 2 * margin_ms, ROW_MAX_LENGTH_MS);
		row.time_ms = start_ms + length_ms * (i + 1) / rows - margin_ms;
		track_append(track, row);
	}
}

void track_comment(struct writer *texts, const char *key, const char *value)
{
	writer_put(texts, key, strlen(key) + 1);
	writer_put(texts, value, strlen(value) + 1);
}

/* A trace has no name if it was taken during a collection, which stops every thread where it is. */
static bool is_pinned(const struct sample_header *header, const struct stack *stack)
{
	return sample_is_asleep(header) && header->tid && stack->name.size &&
	       (stack->has_carrier || stack->name.is_virtual);
}

static void hide_leaves(struct stack *stack, const struct naming *naming, const char *start)
{
	while (start && stack->count > 1 &&
	       strncmp(naming_name_of(naming, *stack->frames), start, strlen(start)) == 0) {
		stack->frames++;
		stack->count--;
	}
}

/* The JDK's synchronizers are parked on by an inner class, as in Semaphore$NonfairSync. */
static void move_leaf_to_label(const struct naming *naming, struct stack *stack,
			       struct writer *labels)
{
	static const char package[] = "java.util.concurrent.";
	const char *class = naming_name_of(naming, *stack->frames);
	bool is_inner =
		strncmp(class, package, strlen(package)) == 0 && !strstr(class, "$Condition");

	writer_printf(labels, LABEL_AWAITED "%c%.*s%c", 0, (int)strcspn(class, is_inner ? "$" : ""),
		      class, 0);
	stack->frames++;
	stack->count--;
}

static uint32_t add_labels(struct track *track, const struct sample_header *header,
			   struct stack *stack)
{
	struct consumer *consumer = track->consumer;
	struct writer *labels = writer_rewind(&consumer->texts);
	size_t frames = stack->count;

	track_comment(labels, "thread",
		      thread_names_of(&consumer->names, (pid_t)header->tid, stack));
	annotations_read(&consumer->reader, header, stack, labels);
	if (track->source->has_class_label && stack->count > frames)
		move_leaf_to_label(&consumer->naming, stack, labels);
	if (header->state == SAMPLE_STATE_RUNNING || header->state == SAMPLE_STATE_QUEUED)
		track_comment(labels, "state", "running");
	if (sample_is_asleep(header))
		track_comment(labels, "state", "sleeping");
	if (header->state == SAMPLE_STATE_BLOCKED)
		track_comment(labels, "blocked", "true");
	if (is_pinned(header, stack))
		track_comment(labels, "pinned", "true");
	return labels->err
		       ? 0
		       : dictionary_add(consumer->naming.dictionary,
					(struct entry_parts){ ENTRY_LABELS, .data = labels->bytes,
							      .size = labels->size });
}

/* `stack` is NULL if there was no memory for it. False if the sample is lost. */
static bool add_sample(struct track *track, const struct sample_header *header, struct stack *stack)
{
	struct consumer *consumer = track->consumer;
	struct row row = track_row_of(track, header);

	if (stack) {
		hide_leaves(stack, &consumer->naming, track->source->hidden_leaves);
		row.labels = add_labels(track, header, stack);
	}
	if (row.labels)
		row.stack = dictionary_add_stack(consumer->naming.dictionary, stack->frames,
						 stack->count);
	row.span = annotations_read_spans(consumer, header);
	if (row.stack && track->source->keep)
		track->source->keep(track, header, row, stack);
	else if (row.count || row.amount)
		track_append(track, row);
	if (row.stack && track->source->added)
		track->source->added(track, header, &row);
	return row.stack;
}

void track_add_marked(struct track *track, const struct sample_header *header, const char *marker)
{
	uint32_t frame = naming_marker(&track->consumer->naming, marker).id;

	add_sample(track, header, frame ? &(struct stack){ .frames = &frame, .count = 1 } : NULL);
}

void track_add_record(struct track *track, const uint64_t *words, size_t count)
{
	const struct sample_header *header = (const struct sample_header *)words;
	struct consumer *consumer = track->consumer;
	size_t skipped = SAMPLE_HEADER_WORDS + header->label_words + header->span_words;
	struct stack stack = { .hides_leaf_stubs = track->source->hides_leaf_stubs };
	bool is_whole = stack_read(&consumer->reader, words + skipped, count - skipped,
				   consumer->config.depth, &stack);

	if (!add_sample(track, header, is_whole ? &stack : NULL) ||
	    (track->source->keep && !header->count))
		return;
	consumer->counters.samples++;
	consumer->counters.broken += stack.broken;
}
