#include "consumer/track.h"

#include "consumer/annotations.h"
#include "consumer/consumer.h"
#include "platform/os/clock.h"
#include "pprof/model.h"

#include <sys/param.h>

/* Returns the sample, or zero when out of memory. */
static uint32_t marked_sample(struct profile *profile, const char *name)
{
	const int64_t none[EVENT_MAX_TYPES] = { 0 };
	uint32_t marker = profile_marker(profile, name);

	return profile_add(profile, &marker, 1, NULL, 0, none) == 0 ? profile->last_sample : 0;
}

static void add_time(struct track *track, uint32_t sample, const struct sample_header *header)
{
	const int64_t values[EVENT_MAX_TYPES] = { header->count, (int64_t)header->amount };
	uint32_t span = annotations_read_spans(&track->consumer->reader, &track->slice, header);

	times_add_in_span(track->slice.profile, sample, header->time_ms, span, values);
}

void track_extend(struct track *track, uint32_t sample, const struct sample_header *header)
{
	const int64_t values[EVENT_MAX_TYPES] = { header->count, (int64_t)header->amount };

	if (!sample)
		return;
	profile_add_to(track->slice.profile, sample, values);
	add_time(track, sample, header);
}

void track_lose(struct track *track, const struct sample_header *header)
{
	if (header->count == 0 || !track->slice.profile)
		return;
	track->consumer->counters.lost += header->count;
	track_extend(track, marked_sample(track->slice.profile, "[lost]"), header);
}

void track_spread(struct track *track, const char *marker, uint64_t count, uint64_t span_ns)
{
	struct profile *profile = track->slice.profile;
	uint32_t sample = count ? marked_sample(profile, marker) : 0;
	uint64_t span_ms = span_ns / MILLISECOND, steps = MIN(count, span_ms + 1);
	uint64_t start_ms = clock_ns(CLOCK_REALTIME) / MILLISECOND - span_ms;

	for (uint64_t step = 0; step < steps; step++) {
		uint64_t part = count * (step + 1) / steps - count * step / steps;
		struct sample_header header = {
			.count = (uint32_t)part,
			.amount = part * (uint64_t)profile->info.period,
			.time_ms = (int64_t)(start_ms + span_ms * (2 * step + 1) / (2 * steps)),
		};

		track_extend(track, sample, &header);
	}
}

static const char *state_name(const struct sample_header *header)
{
	if (header->state == SAMPLE_STATE_RUNNING)
		return "running";
	return sample_is_asleep(header) ? "sleeping" : NULL;
}

/* A trace has no name if it was taken during a collection, which stops every thread where it is. */
static bool is_pinned(const struct sample_header *header, const struct stack *stack)
{
	return sample_is_asleep(header) && header->tid && stack->name.size &&
	       (stack->has_carrier || stack->name.is_virtual);
}

static void hide_leaves(struct stack *stack, const struct profile *profile, const char *start)
{
	while (start && stack->count > 1 && *stack->locations != PROFILE_NO_ROOM &&
	       *stack->locations) {
		const struct profile_location *leaf =
			profile_location_at(profile, *stack->locations);
		uint32_t name = profile_function_at(profile, leaf->lines[0].function)->name;

		if (strncmp(profile_text(profile, name), start, strlen(start)) != 0)
			break;
		stack->locations++;
		stack->count--;
	}
}

static bool add_sample(struct track *track, const struct sample_header *header, struct stack *stack)
{
	struct consumer *consumer = track->consumer;
	struct profile *profile = track->slice.profile;
	const int64_t values[EVENT_MAX_TYPES] = { header->count, (int64_t)header->amount };
	const char *state = state_name(header);
	struct profile_label labels[4 + LABELS_MOST];

	hide_leaves(stack, profile, track->source->hidden_leaves);
	labels[0] = profile_label_from(
		profile, "thread", thread_names_of(&consumer->names, (pid_t)header->tid, stack));

	size_t label_count =
		1 + annotations_read(&consumer->reader, &track->slice, header, stack, labels + 1);

	if (state)
		labels[label_count++] = profile_label_from(profile, "state", state);
	if (header->state == SAMPLE_STATE_BLOCKED)
		labels[label_count++] = profile_label_from(profile, "blocked", "true");
	if (is_pinned(header, stack))
		labels[label_count++] = profile_label_from(profile, "pinned", "true");
	if (profile_add(profile, stack->locations, stack->count, labels, label_count, values) != 0)
		return false;
	add_time(track, profile->last_sample, header);
	if (track->source->added)
		track->source->added(track, header);
	return true;
}

void track_add_marked(struct track *track, const struct sample_header *header, const char *marker)
{
	uint32_t location = profile_marker(track->slice.profile, marker);

	if (!add_sample(track, header, &(struct stack){ .locations = &location, .count = 1 }))
		track_lose(track, header);
}

void track_add_record(struct track *track, const uint64_t *words, size_t count)
{
	const struct sample_header *header = (const struct sample_header *)words;
	struct consumer *consumer = track->consumer;
	size_t skipped = SAMPLE_HEADER_WORDS + header->label_words + header->span_words;
	struct stack stack;

	if (!stack_read(&consumer->reader, &track->slice, words + skipped, count - skipped,
			consumer->config.depth, &stack) ||
	    !add_sample(track, header, &stack)) {
		track_lose(track, header);
		return;
	}
	consumer->counters.samples++;
	consumer->counters.broken += stack.broken;
}
