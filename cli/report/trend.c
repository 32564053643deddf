#include "cli/report/trend.h"

#include "platform/base/array.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

struct trend_place {
	uint32_t step;
	bool is_chosen;
	int64_t start_ns; /* of the process's windows in the step; INT64_MAX if it has none */
	struct profile_info info;
	struct matrix_cell *cells;
	size_t count;
};

bool trend_add(struct trend *trend, uint32_t function, int64_t value)
{
	return matrix_add(&trend->pending, 0, function, value);
}

/* NULL when out of memory. */
static struct trend_place *place_of(struct trend *trend, uint32_t process, int64_t start_ns)
{
	uint32_t key[] = { intern_add(&trend->steps, &start_ns, sizeof(start_ns)), process };
	uint32_t known = trend->places.count;

	if (!key[0] || !process ||
	    !array_reserve(trend->latest, trend->capacity, (size_t)known + 1))
		return NULL;
	trend->latest[known] = (struct trend_place){ .step = key[0], .start_ns = INT64_MAX };

	uint32_t id = intern_add(&trend->places, key, sizeof(key));

	return id ? &trend->latest[id - 1] : NULL;
}

static bool fill(struct trend_place *place, const struct matrix *values,
		 const struct profile_info *info, struct timeline_input input)
{
	size_t size = values->count * sizeof(*values->cells);

	if (input.is_window)
		place->start_ns = MIN(place->start_ns, info->time_ns);
	if (profile_end_ns(&place->info) > profile_end_ns(info))
		return true;
	free(place->cells);
	place->cells = size ? malloc(size) : NULL;
	place->count = place->cells ? values->count : 0;
	place->info = *info;
	place->is_chosen = input.is_chosen;
	if (place->cells)
		memcpy(place->cells, values->cells, size);
	return place->count == values->count;
}

bool trend_end_profile(struct trend *trend, const struct profile *profile,
		       struct timeline_input input, int64_t step_ns)
{
	const struct profile_info *info = &profile->info;
	struct process_key key = timeline_process_key(profile);
	int64_t last_ns = MAX(profile_end_ns(info) - 1, info->time_ns);
	bool is_whole = true;

	if (!profile_comment_of(profile, "pid"))
		snprintf(key.text, sizeof(key.text), "%" PRIu32, ++trend->nameless);

	uint32_t process = intern_add(&trend->processes, key.text, strlen(key.text));

	for (int64_t step = info->time_ns / step_ns; is_whole && step <= last_ns / step_ns;
	     step++) {
		struct trend_place *place = place_of(trend, process, step * step_ns);

		is_whole = place && fill(place, &trend->pending, info, input);
	}
	trend->has_chosen |= input.is_chosen;
	matrix_clear(&trend->pending);
	return is_whole;
}

static int64_t start_of(const struct trend *trend, uint32_t step)
{
	return *(const int64_t *)intern_key(&trend->steps, step);
}

bool trend_finish(const struct trend *trend, int64_t step_ns,
		  bool (*take)(int64_t start_ns, uint32_t function, int64_t value, void *context),
		  void *context)
{
	struct time_range *lasts = calloc((size_t)trend->steps.count + 1, sizeof(*lasts));
	bool is_whole = lasts;

	for (uint32_t i = 0; is_whole && i < trend->places.count; i++) {
		const struct trend_place *place = &trend->latest[i];
		struct time_range *last = &lasts[place->step];
		int64_t start_ns = start_of(trend, place->step);

		if (place->start_ns == INT64_MAX || place->is_chosen != trend->has_chosen)
			continue;
		last->from_ns = MAX(last->from_ns, place->start_ns);
		last->to_ns = MAX(last->to_ns,
				  start_ns + MIN(profile_end_ns(&place->info) - start_ns, step_ns));
	}
	for (uint32_t i = 0; is_whole && i < trend->places.count; i++) {
		const struct trend_place *place = &trend->latest[i];
		int64_t start_ns = start_of(trend, place->step);

		if (place->is_chosen != trend->has_chosen ||
		    (place->start_ns < INT64_MAX &&
		     timeline_has_ended(place->start_ns, &place->info, lasts[place->step])))
			continue;
		is_whole = take(start_ns, 0, 0, context);
		for (size_t cell = 0; is_whole && cell < place->count; cell++)
			is_whole = take(start_ns, place->cells[cell].column,
					place->cells[cell].value, context);
	}
	free(lasts);
	return is_whole;
}

void trend_clear(struct trend *trend)
{
	for (uint32_t i = 0; i < trend->places.count; i++)
		free(trend->latest[i].cells);
	free(trend->latest);
	matrix_clear(&trend->pending);
	intern_clear(&trend->processes);
	intern_clear(&trend->steps);
	intern_clear(&trend->places);
	*trend = (struct trend){ 0 };
}
