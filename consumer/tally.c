#include "consumer/tally.h"

#include "consumer/annotations.h"
#include "consumer/live.h"
#include "consumer/thread_names.h"
#include "consumer/wall.h"
#include "pprof/model.h"

enum {
	MAX_VALUES = 4
};

static void add_marked(struct profile *profile, const char *name, uint64_t count, uint64_t amount)
{
	const int64_t values[MAX_VALUES] = { (int64_t)count, (int64_t)amount };
	uint32_t marker = profile_marker(profile, name);

	profile_add(profile, &marker, 1, NULL, 0, values);
}

static void lose(struct tally *tally, enum event event, uint64_t count, uint64_t amount)
{
	if (count == 0 || !tally->slices[event].profile)
		return;
	tally->lost += count;
	add_marked(tally->slices[event].profile, "[lost]", count, amount);
}

static struct profile_label label(struct profile *profile, const char *key, const char *value)
{
	return (struct profile_label){ profile_string(profile, key),
				       profile_string(profile, value) };
}

static bool add_sample(struct slice *slice, const struct sample_header *header, struct stack *stack)
{
	struct profile *profile = slice->profile;
	const int64_t values[MAX_VALUES] = { header->count, (int64_t)header->amount };
	const char *state = wall_state_name(header);
	struct profile_label labels[2 + LABELS_MOST] = {
		label(profile, "thread", thread_names_of((pid_t)header->tid, stack)),
	};
	size_t label_count = 1 + annotations_read(slice, header, stack, labels + 1);

	if (state)
		labels[label_count++] = label(profile, "state", state);
	if (profile_add(profile, stack->locations, stack->count, labels, label_count, values) != 0)
		return false;
	times_add(profile, profile->last_sample, header->time_ms, values);
	if (header->state == SAMPLE_STATE_SLEEPING && header->tid)
		wall_remember(header, profile);
	if (header->event == EVENT_ALLOC)
		live_note(header->serial, profile);
	return true;
}

static bool add_without_trace(struct slice *slice, const struct sample_header *header)
{
	if (header->state == SAMPLE_STATE_STILL_SLEEPING)
		return wall_extend(header);

	uint32_t marker = profile_marker(slice->profile, "[unsampled]");

	return add_sample(slice, header, &(struct stack){ .locations = &marker, .count = 1 });
}

void tally_record(const uint64_t *words, size_t count, void *context)
{
	struct tally *tally = context;
	const struct sample_header *header = (const struct sample_header *)words;
	struct slice *slice = &tally->slices[header->event];
	size_t skipped = SAMPLE_HEADER_WORDS + header->label_words;
	struct stack stack;

	/* A late tick of an event that is now off. */
	if (!slice->profile)
		return;
	if (header->state >= SAMPLE_STATE_STILL_SLEEPING) {
		if (!add_without_trace(slice, header))
			lose(tally, header->event, header->count, header->amount);
		return;
	}
	if (!stack_read(slice, words + skipped, count - skipped, tally->depth, &stack) ||
	    !add_sample(slice, header, &stack)) {
		lose(tally, header->event, header->count, header->amount);
		return;
	}
	tally->samples++;
	tally->broken += stack.broken;
}

void tally_losses(struct tally *tally, struct ringbuf *rings)
{
	struct sample_header homeless = wall_settle(tally->slices[EVENT_WALL].profile);

	lose(tally, EVENT_WALL, homeless.count, homeless.amount);
	for (enum event event = 0; event < EVENT_COUNT; event++) {
		uint64_t count = ringbuf_take_lost(rings, EVENT_COUNT + event);

		if (count > 0)
			lose(tally, event, count, ringbuf_take_lost(rings, event));
	}
}

void tally_unsampled(struct tally *tally, uint64_t cpu_ns)
{
	struct profile *profile = tally->slices[EVENT_CPU].profile;

	if (!profile)
		return;

	uint64_t period = (uint64_t)profile_info(profile)->period;
	uint64_t intervals = (tally->unsampled_remainder_ns + cpu_ns) / period;

	tally->unsampled_ns += cpu_ns;
	tally->unsampled_remainder_ns = (tally->unsampled_remainder_ns + cpu_ns) % period;
	if (intervals > 0)
		add_marked(profile, "[unsampled]", intervals, intervals * period);
}
