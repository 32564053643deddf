#include "control/bundle.h"

#include "options/pattern.h"
#include "os/clock.h"
#include "report/output.h"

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

int bundle_path(const struct bundle *bundle, enum event event, const struct bundle_target *target,
		char path[PATH_MAX], struct error *error)
{
	struct pattern_values values = {
		.pid = target->pid,
		.time = profile_info(bundle->profiles[event])->time_ns / (int64_t)SECOND,
		.event = event,
		.needs_pid = target->needs_pid,
		.needs_event = bundle_events(bundle) != EVENT_BIT(event),
	};

	return pattern_expand(target->pattern, &values, path, error);
}

int bundle_save(const struct bundle *bundle, const struct bundle_target *target,
		struct error *error)
{
	struct output_style style = { .threads = target->threads };
	char path[PATH_MAX];
	int result = 0;

	for (enum event event = 0; event < EVENT_COUNT; event++) {
		if (!bundle->profiles[event])
			continue;

		int err = bundle_path(bundle, event, target, path, error);

		if (!err)
			err = output_save(bundle->profiles[event], path, &style, error);
		if (err)
			result = err;
	}
	return result;
}
