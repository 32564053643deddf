#include "pprof/bundle.h"

#include "pprof/model.h"

#include <errno.h>
#include <sys/param.h>

int bundle_add(struct bundle *bundle, enum event event, const struct profile *part,
	       struct error *error)
{
	struct profile **profile = &bundle->profiles[event];

	if (!*profile) {
		*profile = profile_new_for_event(event, 0);
		if (!*profile)
			return error_set(error, ENOMEM, "out of memory for the profile");
		profile_set_limit(*profile, PROFILE_LIMIT_BYTES);
	}
	profile_forget_levels(*profile);
	return profile_merge(*profile, part, error);
}

int bundle_add_all(struct bundle *bundle, const struct bundle *parts, struct error *error)
{
	int err = 0;

	for (enum event event = 0; !err && event < EVENT_COUNT; event++)
		if (parts->profiles[event])
			err = bundle_add(bundle, event, parts->profiles[event], error);
	return err;
}

int bundle_adopt(struct bundle *bundle, enum event event, struct profile *part, struct error *error)
{
	if (!bundle->profiles[event]) {
		profile_set_limit(part, PROFILE_LIMIT_BYTES);
		bundle->profiles[event] = part;
		return 0;
	}

	int err = bundle_add(bundle, event, part, error);

	profile_free(part);
	return err;
}

int bundle_adopt_all(struct bundle *bundle, struct bundle parts, struct error *error)
{
	int err = 0;

	for (enum event event = 0; event < EVENT_COUNT; event++)
		if (parts.profiles[event])
			err = bundle_adopt(bundle, event, parts.profiles[event], error) ?: err;
	return err;
}

void bundle_cover(struct bundle *bundle, const struct profile_info *covered)
{
	for (enum event event = 0; event < EVENT_COUNT; event++)
		if (bundle->profiles[event])
			profile_widen(&bundle->profiles[event]->info, covered);
}

void bundle_forget_times(struct bundle *bundle)
{
	for (enum event event = 0; event < EVENT_COUNT; event++)
		if (bundle->profiles[event])
			times_forget(bundle->profiles[event]);
}

void bundle_clear(struct bundle *bundle)
{
	for (enum event event = 0; event < EVENT_COUNT; event++)
		if (bundle->profiles[event])
			profile_free(bundle->profiles[event]);
	*bundle = (struct bundle){ 0 };
}

unsigned bundle_events(const struct bundle *bundle)
{
	unsigned events = 0;

	for (enum event event = 0; event < EVENT_COUNT; event++)
		if (bundle->profiles[event])
			events |= EVENT_BIT(event);
	return events;
}

size_t bundle_largest(const struct bundle *bundle)
{
	size_t largest = 0;

	for (enum event event = 0; event < EVENT_COUNT; event++)
		if (bundle->profiles[event])
			largest = MAX(largest, profile_memory(bundle->profiles[event]));
	return largest;
}

int64_t bundle_samples(const struct bundle *bundle)
{
	int64_t samples = 0;

	for (enum event event = 0; event < EVENT_COUNT; event++)
		if (bundle->profiles[event])
			samples += profile_totals(bundle->profiles[event]).samples;
	return samples;
}
