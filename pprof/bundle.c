#include "pprof/bundle.h"

#include "pprof/model.h"

#include <errno.h>

int bundle_add(struct bundle *bundle, enum event event, const struct profile *slice,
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
	return profile_merge(*profile, slice, error);
}

int bundle_add_all(struct bundle *bundle, const struct bundle *slices, struct error *error)
{
	int err = 0;

	for (enum event event = 0; !err && event < EVENT_COUNT; event++)
		if (slices->profiles[event])
			err = bundle_add(bundle, event, slices->profiles[event], error);
	return err;
}

int bundle_adopt(struct bundle *bundle, enum event event, struct profile *slice,
		 struct error *error)
{
	if (!bundle->profiles[event]) {
		profile_set_limit(slice, PROFILE_LIMIT_BYTES);
		bundle->profiles[event] = slice;
		return 0;
	}

	int err = bundle_add(bundle, event, slice, error);

	profile_free(slice);
	return err;
}

int bundle_adopt_all(struct bundle *bundle, struct bundle slices, struct error *error)
{
	int err = 0;

	for (enum event event = 0; event < EVENT_COUNT; event++)
		if (slices.profiles[event])
			err = bundle_adopt(bundle, event, slices.profiles[event], error) ?: err;
	return err;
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

int64_t bundle_samples(const struct bundle *bundle)
{
	int64_t samples = 0;

	for (enum event event = 0; event < EVENT_COUNT; event++)
		if (bundle->profiles[event])
			samples += profile_totals(bundle->profiles[event]).samples;
	return samples;
}
