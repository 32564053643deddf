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

bool ranking_add(struct ranking *ranking, const struct profile *profile, size_t side)
{
	if (!frames_use(&ranking->frames, profile))
		return false;
	for (size_t i = 0; i < ranking->count; i++)
		ranking->rows[i].last_sample = 0;
	for (uint32_t sample = 1; sample <= profile->samples.count; sample++) {
		int64_t value = profile_values_of(profile, sample)[profile->main_type];
		size_t depth = frames_expand(&ranking->frames, sample);

		if (!depth || !cover_names(ranking))
			return false;
		ranking->rows[ranking->frames.stack[0] - 1].self[side] += value;
		while (depth--) {
			struct ranking_row *row = &ranking->rows[ranking->frames.stack[depth] - 1];

			row->total[side] += row->last_sample == sample ? 0 : value;
			row->last_sample = sample;
		}
	}
	return true;
}

void ranking_clear(struct ranking *ranking)
{
	frames_clear(&ranking->frames);
	free(ranking->rows);
	*ranking = (struct ranking){ 0 };
}

bool ranking_is_missed_time(const char *name)
{
	return strcmp(name, "[lost]") == 0 || strcmp(name, "[unsampled]") == 0;
}
