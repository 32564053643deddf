#include "consumer/events/live.h"

#include "pprof/model.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
	/* `kept` is rebuilt once it has this many samples more than twice the objects. */
	SLACK = 256,
};

#define for_each_origin(origin, live)                                                              \
	for (struct origin * (origin) = (live)->origins;                                           \
	     (origin) && (origin) < (live)->origins + (live)->origin_count; (origin)++)            \
		if ((origin)->ticket)

void live_note(struct live *live, uint32_t ticket, const struct profile *slice)
{
	size_t slot = ticket % live->slots;
	struct weight unused;

	/* A record may be read after that of the next object in its slot. */
	if (!ticket || !live->weigh(ticket, &unused))
		return;
	live->origins = live->origins ?: calloc(live->slots, sizeof(*live->origins));
	if (!live->origins)
		return;
	live->origins[slot] = (struct origin){ .ticket = ticket, .sample = slice->last_sample };
	if (slot >= live->origin_count)
		live->origin_count = slot + 1;
}

/* Returns how many objects are left. */
static size_t weigh_origins(struct live *live)
{
	size_t count = 0;

	for_each_origin(origin, live) {
		if (live->weigh(origin->ticket, &origin->in_use))
			count++;
		else
			origin->ticket = 0;
	}
	return count;
}

static bool is_marked(uint32_t sample, void *marks)
{
	return ((const uint32_t *)marks)[sample];
}

/* Moves the origins that are in `from` to `kept`. Those that cannot be moved are forgotten. */
static void keep_origins(struct live *live, const struct profile *from, bool were_kept)
{
	uint32_t *ids = calloc(from->samples.count + 1, sizeof(*ids));
	struct profile_part part = {
		.keep = is_marked, .context = ids, .new_ids = ids, .without_times = true
	};
	struct error error;

	for_each_origin(origin, live)
		if (ids && origin->is_kept == were_kept)
			ids[origin->sample] = true;

	bool copied = ids && live->kept && profile_merge_part(live->kept, from, &part, &error) == 0;

	for_each_origin(origin, live) {
		if (origin->is_kept != were_kept)
			continue;
		origin->is_kept = true;
		if (copied)
			origin->sample = ids[origin->sample];
		else
			origin->ticket = 0;
	}
	free(ids);
}

static void renew_kept(struct live *live, const struct profile *model)
{
	struct profile *old = live->kept;

	live->kept = profile_new_like(model);
	if (live->kept)
		profile_set_limit(live->kept, PROFILE_LIMIT_BYTES / 2);
	if (old)
		keep_origins(live, old, true);
	profile_free(old);
}

static void set_levels(struct live *live)
{
	for (uint32_t sample = 1; sample <= live->kept->samples.count; sample++)
		memset(profile_values_of(live->kept, sample), 0,
		       live->kept->type_count * sizeof(int64_t));
	memset(live->kept->magnitudes, 0, sizeof(live->kept->magnitudes));
	live->kept->info = (struct profile_info){ 0 };
	for_each_origin(origin, live) {
		int64_t *values = profile_values_of(live->kept, origin->sample);

		values[LIVE_OBJECTS] += llround(origin->in_use.objects);
		values[LIVE_SPACE] += llround(origin->in_use.bytes);
	}
}

static bool is_in_use(uint32_t sample, void *profile)
{
	return profile_values_of(profile, sample)[LIVE_SPACE] > 0;
}

void live_add_levels(struct live *live, struct profile *slice)
{
	struct error error;
	size_t objects = weigh_origins(live);

	if (!live->kept || live->kept->samples.count > 2 * objects + SLACK ||
	    live->kept->out_of_memory)
		renew_kept(live, slice);
	keep_origins(live, slice, false);
	if (!live->kept)
		return;
	set_levels(live);
	profile_merge_part(slice, live->kept,
			   &(struct profile_part){ .keep = is_in_use, .context = live->kept },
			   &error);
}

void live_clear(struct live *live)
{
	profile_free(live->kept);
	free(live->origins);
}
