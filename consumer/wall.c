#include "consumer/wall.h"

#include "base/array.h"
#include "base/map.h"
#include "pprof/model.h"
#include "sampler/sampler.h"

#include <stdlib.h>
#include <string.h>

/* A thread's records travel through different rings, so one may be read a drain later than the
 * next. That is why time waits a drain for its sample, and a sleep that is over stays for one. */
struct sleep {
	uint32_t sample; /* in the open slice; zero if unknown */
	uint32_t count;
	uint64_t amount;
	bool has_waited, is_over;
};

struct settling {
	struct profile *profile;
	struct sample_header lost;
};

static struct map sleeps; /* by tid and serial */

const char *wall_state_name(const struct sample_header *header)
{
	if (header->state == SAMPLE_STATE_RUNNING)
		return "running";
	return header->state == SAMPLE_STATE_SLEEPING ? "sleeping" : NULL;
}

static struct sleep *sleep_of(const struct sample_header *header)
{
	uint64_t key = (uint64_t)header->tid << 32 | header->serial;
	struct sleep *sleep = map_get(&sleeps, key);

	if (sleep)
		return sleep;
	sleep = calloc(1, sizeof(*sleep));
	if (sleep && map_put(&sleeps, key, sleep))
		return sleep;
	free(sleep);
	return NULL;
}

void wall_remember(const struct sample_header *header, const struct profile *profile)
{
	struct sleep *sleep = sleep_of(header);

	if (sleep)
		sleep->sample = profile->last_sample;
}

bool wall_extend(const struct sample_header *header)
{
	struct sleep *sleep = sleep_of(header);

	if (!sleep)
		return false;
	sleep->count += header->count;
	sleep->amount += header->amount;
	return true;
}

static void add_time(struct settling *settling, struct sleep *sleep)
{
	const int64_t values[] = { sleep->count, (int64_t)sleep->amount };

	if (sleep->sample) {
		for (size_t type = 0; type < ARRAY_COUNT(values); type++) {
			profile_values_of(settling->profile, sleep->sample)[type] += values[type];
			settling->profile->magnitudes[type] += values[type];
		}
	} else {
		settling->lost.count += sleep->count;
		settling->lost.amount += sleep->amount;
	}
	sleep->count = sleep->amount = 0;
}

static bool drop_if_over(uint64_t key, void *value, void *context)
{
	struct sleep *sleep = value;

	(void)key;
	if (!sleep->is_over)
		return false;
	add_time(context, sleep);
	free(sleep);
	return true;
}

struct sample_header wall_settle(struct profile *profile)
{
	struct settling settling = { .profile = profile };

	map_remove_if(&sleeps, drop_if_over, &settling);
	map_for_each(entry, &sleeps) {
		struct sleep *sleep = entry->value;

		if (sleep->sample || sleep->has_waited)
			add_time(&settling, sleep);
		sleep->has_waited = true;
		sleep->is_over =
			sampler_wall_serial((pid_t)(entry->key >> 32)) != (uint32_t)entry->key;
	}
	return settling.lost;
}

static bool is_marked(uint32_t sample, void *marks)
{
	return ((const uint32_t *)marks)[sample];
}

/* Returns the new id for each old one, or NULL. */
static uint32_t *copy_samples(const struct profile *from, struct profile *into)
{
	uint32_t *ids = calloc(from->samples.count + 1, sizeof(*ids));
	struct profile_part part = {
		.keep = is_marked, .context = ids, .new_ids = ids, .without_times = true
	};
	struct profile_info info = into->info;
	struct error error;

	if (!ids)
		return NULL;
	map_for_each(entry, &sleeps)
		ids[((struct sleep *)entry->value)->sample] = true;
	ids[0] = 0;

	int err = profile_merge_part(into, from, &part, &error);

	into->info = info;
	for (uint32_t sample = 1; sample <= into->samples.count; sample++)
		memset(profile_values_of(into, sample), 0, into->type_count * sizeof(int64_t));
	memset(into->magnitudes, 0, sizeof(into->magnitudes));
	if (!err)
		return ids;
	free(ids);
	return NULL;
}

void wall_carry(const struct profile *from, struct profile *into)
{
	uint32_t *ids = from && into && sleeps.count > 0 ? copy_samples(from, into) : NULL;

	map_for_each(entry, &sleeps) {
		struct sleep *sleep = entry->value;

		if (ids)
			sleep->sample = ids[sleep->sample];
		else
			free(sleep);
	}
	if (!ids)
		map_clear(&sleeps);
	free(ids);
}
