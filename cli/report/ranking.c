#include "cli/report/ranking.h"

#include "platform/base/array.h"

#include <stdlib.h>
#include <string.h>

static bool cover_names(struct ranking *ranking)
{
	if (!array_reserve(ranking->rows, ranking->capacity, ranking->frames.texts.count))
		return false;
	for (; ranking->count < ranking->frames.texts.count; ranking->count++)
		ranking->rows[ranking->count] = (struct ranking_row){ .name = ranking->count + 1 };
	return true;
}

static void add_total(struct ranking *ranking, uint32_t name, uint32_t sample, size_t side,
		      int64_t value)
{
	struct ranking_row *row = &ranking->rows[name - 1];

	row->total[side] += row->last_sample == sample ? 0 : value;
	row->last_sample = sample;
}

static bool add_sample(struct ranking *ranking, uint32_t sample, size_t side, int64_t value)
{
	struct frames *frames = &ranking->frames;
	size_t depth = frames_expand(frames, sample);
	size_t at = mine_innermost(&ranking->marks, frames, depth);
	uint32_t charged = mine_charged(frames, at, depth);

	if (!charged || !cover_names(ranking))
		return false;
	ranking->rows[charged - 1].self[side] += value;
	add_total(ranking, charged, sample, side, value);
	for (size_t i = at + 1; i < depth; i++)
		if (mine_has(&ranking->marks, frames->stack[i]))
			add_total(ranking, frames->stack[i], sample, side, value);
	return !at || !value || charged == frames->stack[0] ||
	       matrix_add(&ranking->calls, charged, frames->stack[at < depth ? at - 1 : 0], value);
}

bool ranking_add(struct ranking *ranking, const struct profile *profile, size_t side)
{
	if (!frames_use(&ranking->frames, profile) || !mine_mark(&ranking->marks, &ranking->frames))
		return false;
	for (size_t i = 0; i < ranking->count; i++)
		ranking->rows[i].last_sample = 0;
	for (uint32_t sample = 1; sample <= profile->samples.count; sample++)
		if (!add_sample(ranking, sample, side,
				profile_values_of(profile, sample)[profile->main_type]))
			return false;
	return true;
}

void ranking_clear(struct ranking *ranking)
{
	frames_clear(&ranking->frames);
	mine_clear(&ranking->marks);
	matrix_clear(&ranking->calls);
	free(ranking->rows);
	*ranking = (struct ranking){ 0 };
}

bool ranking_is_missed_time(const char *name)
{
	return strcmp(name, "[lost]") == 0 || strcmp(name, "[unsampled]") == 0;
}
