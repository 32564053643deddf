#include "formats/blame.h"

#include "formats/pool_users.h"
#include "platform/base/array.h"
#include "platform/base/writer.h"
#include "pprof/causes.h"

#include <stdlib.h>
#include <string.h>

struct blamer {
	struct profile *profile;
	struct pool_users pools;
	/* By the samples as they were: the stack with its cause, and for a pool's user the frame
	 * that names it. */
	struct blamed {
		uint32_t stack, held_by;
	} * blamed;
	uint32_t *frames;
	size_t depth, capacity;
	struct writer text;
};

static void add_frame(struct blamer *blamer, uint32_t location)
{
	if (array_reserve(blamer->frames, blamer->capacity, blamer->depth + 1))
		blamer->frames[blamer->depth++] = location;
	else
		blamer->profile->out_of_memory = true;
}

static void add_frames(struct blamer *blamer, uint32_t stack)
{
	struct stack_cursor cursor = stacks_open(&blamer->profile->stacks, stack);

	for (uint32_t location; (location = stacks_next(&cursor));)
		add_frame(blamer, location);
}

/* The first stack, which may be zero, is called by the frame, which may be zero too, and that by
 * the last. */
static uint32_t join(struct blamer *blamer, uint32_t callees, uint32_t location, uint32_t callers)
{
	if (!callees && !location)
		return callers;
	blamer->depth = 0;
	add_frames(blamer, callees);
	if (location)
		add_frame(blamer, location);
	add_frames(blamer, callers);
	return profile_add_stack(blamer->profile, 0, blamer->frames, blamer->depth, blamer->depth);
}

static uint32_t marker_for(struct blamer *blamer, const char *start, const char *name)
{
	writer_printf(writer_rewind(&blamer->text), "%s%s]", start, name);
	return profile_marker(blamer->profile, writer_string(&blamer->text));
}

/* Zero for a sample that needs none. */
static uint32_t leaf_for(struct blamer *blamer, uint32_t sample)
{
	const char *marker = cause_table[cause_of(blamer->profile, sample)].marker;
	const char *awaited = profile_label_of(blamer->profile, sample, LABEL_AWAITED);

	if (marker)
		return profile_marker(blamer->profile, marker);
	awaited = pool_users_awaited(&blamer->pools, sample) ?: awaited;
	return awaited ? marker_for(blamer, "[waiting for ", awaited) : 0;
}

static void blame_sample(struct blamer *blamer, uint32_t sample)
{
	struct profile_sample key = *profile_sample_at(blamer->profile, sample);
	struct blamed *blamed = &blamer->blamed[sample];

	blamed->stack =
		join(blamer, key.holder, key.holder ? 0 : leaf_for(blamer, sample), key.stack);
	if (pool_users_is_one(&blamer->pools, sample))
		blamed->held_by = marker_for(blamer, HELD_BY,
					     profile_label_of(blamer->profile, sample, "thread")
						     ?: "a thread");
}

/* What a profile had before its samples were made anew. */
struct originals {
	struct intern samples;
	struct times times;
	int64_t *values;
};

static bool add_again(struct blamer *blamer, const struct originals *old, uint32_t sample)
{
	struct profile *profile = blamer->profile;
	const struct profile_sample *original = intern_key(&old->samples, sample);
	struct profile_sample key = { .label_set = original->label_set };
	int64_t *untimed = &old->values[(size_t)(sample - 1) * profile->type_count];
	bool has_untimed = false;

	times_for_each(each, &old->times, sample) {
		const int64_t *weight = times_weight(&old->times, each);
		uint32_t user = pool_users_pick(&blamer->pools, sample, each->time_ms);

		key.stack = user ? join(blamer, blamer->blamed[user].stack,
					blamer->blamed[user].held_by, original->stack)
				 : blamer->blamed[sample].stack;
		if (profile_add_sample(profile, key, weight) != 0)
			return false;
		times_add_in_span(profile, profile->last_sample, each->time_ms, each->span, weight);
		for (size_t type = 0; type < profile->type_count; type++)
			untimed[type] -= weight[type];
	}
	for (size_t type = 0; type < profile->type_count; type++)
		has_untimed |= untimed[type] != 0;
	key.stack = blamer->blamed[sample].stack;
	return !has_untimed || profile_add_sample(profile, key, untimed) == 0;
}

static bool add_all_again(struct blamer *blamer)
{
	struct profile *profile = blamer->profile;
	struct originals old = { profile->samples, profile->times, profile->values };
	bool is_whole = true;

	profile->samples = (struct intern){ 0 };
	profile->times = (struct times){ .resolution_ms = old.times.resolution_ms };
	profile->values = NULL;
	profile->value_capacity = 0;
	memset(profile->magnitudes, 0, sizeof(profile->magnitudes));
	for (uint32_t sample = 1; is_whole && sample <= old.samples.count; sample++)
		is_whole = add_again(blamer, &old, sample);
	intern_clear(&old.samples);
	times_clear(&old.times);
	free(old.values);
	return is_whole;
}

bool blame_apply(struct profile *profile)
{
	if (profile_comment_of(profile, BLAME_COMMENT) || !profile_is_of_event(profile, EVENT_WALL))
		return true;

	struct blamer blamer = { profile, .blamed = calloc((size_t)profile->samples.count + 1,
							   sizeof(*blamer.blamed)) };
	bool is_whole = blamer.blamed && pool_users_find(&blamer.pools, profile);

	for (uint32_t sample = 1; is_whole && sample <= profile->samples.count; sample++)
		blame_sample(&blamer, sample);
	is_whole = is_whole && add_all_again(&blamer);
	profile_comment(profile, BLAME_COMMENT, "stacks go on into what held them up");
	pool_users_clear(&blamer.pools);
	free(blamer.blamed);
	free(blamer.frames);
	return writer_close(&blamer.text) == 0 && is_whole && !profile->out_of_memory;
}

void blame_find_deadlocks(const struct profile *profile, struct intern *texts)
{
	if (!intern_find(&profile->strings, LABEL_DEADLOCK, sizeof(LABEL_DEADLOCK)))
		return;
	for (uint32_t sample = 1; sample <= profile->samples.count; sample++) {
		const char *cycle = profile_label_of(profile, sample, LABEL_DEADLOCK);

		if (cycle)
			intern_add(texts, cycle, strlen(cycle) + 1);
	}
}
