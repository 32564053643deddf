#include "consumer/live.h"

#include "consumer/consumer.h"
#include "jvm/survivors.h"
#include "pprof/model.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
	INUSE_OBJECTS = 2,
	INUSE_SPACE = 3,
	/* `kept` is rebuilt once it has this many samples more than twice the objects. */
	SLACK = 256,
};

struct origin {
	uint32_t ticket; /* zero: none */
	uint32_t sample;
	bool is_kept; /* the sample is in `kept`, not in the open slice */
	struct weight in_use;
};

static struct origin origins[SURVIVORS_SLOTS];
static size_t origin_count;
/* The stacks and labels of objects that have outlived their slice. */
static struct profile *kept;

#define for_each_origin(origin)                                                                    \
	for (struct origin * (origin) = origins; (origin) < origins + origin_count; (origin)++)    \
		if ((origin)->ticket)

void live_note(uint32_t ticket, const struct profile *slice)
{
	size_t slot = ticket % SURVIVORS_SLOTS;
	struct weight unused;

	/* A record may be read after that of the next object in its slot. */
	if (!ticket || !survivors_weigh(ticket, &unused))
		return;
	origins[slot] = (struct origin){ .ticket = ticket, .sample = slice->last_sample };
	if (slot >= origin_count)
		origin_count = slot + 1;
}

/* Returns how many objects are left. */
static size_t weigh_origins(void)
{
	size_t count = 0;

	for_each_origin(origin)
	{
		if (survivors_weigh(origin->ticket, &origin->in_use))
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
static void keep_origins(const struct profile *from, bool were_kept)
{
	uint32_t *ids = calloc(from->samples.count + 1, sizeof(*ids));
	struct profile_part part = {
		.keep = is_marked, .context = ids, .new_ids = ids, .without_times = true
	};
	struct error error;

	for_each_origin(origin) if (ids && origin->is_kept == were_kept) ids[origin->sample] = true;

	bool copied = ids && kept && profile_merge_part(kept, from, &part, &error) == 0;

	for_each_origin(origin)
	{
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

static void renew_kept(const struct profile *model)
{
	struct profile *old = kept;

	kept = profile_new_like(model);
	if (kept)
		profile_set_limit(kept, PROFILE_LIMIT_BYTES / 2);
	if (old)
		keep_origins(old, true);
	profile_free(old);
}

static void set_levels(void)
{
	for (uint32_t sample = 1; sample <= kept->samples.count; sample++)
		memset(profile_values_of(kept, sample), 0, kept->type_count * sizeof(int64_t));
	memset(kept->magnitudes, 0, sizeof(kept->magnitudes));
	kept->info = (struct profile_info){ 0 };
	for_each_origin(origin)
	{
		int64_t *values = profile_values_of(kept, origin->sample);

		values[INUSE_OBJECTS] += llround(origin->in_use.objects);
		values[INUSE_SPACE] += llround(origin->in_use.bytes);
	}
}

static bool is_in_use(uint32_t sample, void *unused)
{
	(void)unused;
	return profile_values_of(kept, sample)[INUSE_SPACE] > 0;
}

void live_add_levels(struct profile *slice)
{
	struct error error;

	if (!slice)
		return;

	size_t objects = weigh_origins();

	if (!kept || kept->samples.count > 2 * objects + SLACK || kept->out_of_memory)
		renew_kept(slice);
	keep_origins(slice, false);
	if (!kept)
		return;
	set_levels();
	profile_merge_part(slice, kept, &(struct profile_part){ .keep = is_in_use }, &error);
}

void live_forget(void)
{
	memset(origins, 0, origin_count * sizeof(*origins));
	origin_count = 0;
	profile_free(kept);
	kept = NULL;
}
