/* Narrows a profile to some of its sample types. */
#include "pprof/model.h"

#include <stdlib.h>
#include <string.h>

size_t profile_type_like(const struct profile *profile, const struct profile *other, size_t type)
{
	const char *name = profile_text(other, other->types[type].name);
	const char *unit = profile_text(other, other->types[type].unit);
	size_t own = 0;

	while (own < profile->type_count &&
	       (strcmp(profile_text(profile, profile->types[own].name), name) != 0 ||
		strcmp(profile_text(profile, profile->types[own].unit), unit) != 0))
		own++;
	return own;
}

/* `to` may be at or before `from`. */
static void pick(int64_t *to, const int64_t *from, const size_t *kept, size_t count)
{
	int64_t picked[PROFILE_MAX_TYPES];

	for (size_t i = 0; i < count; i++)
		picked[i] = from[kept[i]];
	memcpy(to, picked, count * sizeof(*to));
}

static bool narrow_times(struct times *times, const size_t *kept, size_t count)
{
	struct intern weights = { 0 };
	int64_t weight[PROFILE_MAX_TYPES];
	bool whole = true;

	for (size_t i = 0; whole && i < times->count; i++) {
		pick(weight, times_weight(times, &times->occurrences[i]), kept, count);
		times->occurrences[i].weight =
			intern_add(&weights, weight, count * sizeof(*weight));
		whole = times->occurrences[i].weight;
	}
	intern_clear(&times->weights);
	times->weights = weights;
	return whole;
}

bool profile_keep_types_of(struct profile *profile, const struct profile *model)
{
	struct profile_type types[PROFILE_MAX_TYPES];
	struct moments moments[PROFILE_MAX_TYPES];
	size_t kept[PROFILE_MAX_TYPES], count = 0, main_type = 0;
	uint64_t taken = 0;

	for (size_t type = 0; type < model->type_count; type++) {
		size_t own = profile_type_like(profile, model, type);

		if (own == profile->type_count || taken >> own & 1)
			continue;
		taken |= UINT64_C(1) << own;
		main_type = own == profile->main_type ? count : main_type;
		types[count] = profile->types[own];
		moments[count] = profile->moments[own];
		kept[count++] = own;
	}
	for (uint32_t sample = 1; sample <= profile->samples.count; sample++)
		pick(&profile->values[(sample - 1) * count], profile_values_of(profile, sample),
		     kept, count);
	pick(profile->magnitudes, profile->magnitudes, kept, count);
	memcpy(profile->types, types, count * sizeof(*types));
	memcpy(profile->moments, moments, count * sizeof(*moments));
	profile->type_count = count;
	profile->main_type = main_type;
	return narrow_times(&profile->times, kept, count);
}
