#include "agent/store/bundle_file.h"

#include "control/options/pattern.h"
#include "formats/output.h"
#include "platform/os/clock.h"

static bool joins(const struct bundle_target *target, unsigned events)
{
	return (!target->format || target->format == 1 + OUTPUT_JFR) &&
	       pattern_joins(target->pattern, events);
}

int bundle_path(const struct bundle *bundle, enum event event, const struct bundle_target *target,
		char path[PATH_MAX], struct error *error)
{
	unsigned events = bundle_events(bundle);

	if (joins(target, events))
		events = EVENT_BIT(event = (enum event)__builtin_ctz(events));

	struct pattern_values values = {
		.pid = target->pid,
		.time = profile_info(bundle->profiles[event])->time_ns / (int64_t)SECOND,
		.event = event,
		.needs_pid = target->needs_pid,
		.needs_event = events != EVENT_BIT(event),
	};

	return pattern_expand(target->pattern, &values, path, error);
}

int bundle_save(const struct bundle *bundle, const struct bundle_target *target,
		struct error *error)
{
	struct output_style style = { .threads = target->threads };
	char path[PATH_MAX];
	unsigned events = bundle_events(bundle);
	int result = 0;

	if (events && joins(target, events))
		return bundle_path(bundle, 0, target, path, error)
			       ?: output_save_together(bundle, path, error);
	for (enum event event = 0; event < EVENT_COUNT; event++) {
		if (!bundle->profiles[event])
			continue;

		int err = bundle_path(bundle, event, target, path, error);

		if (!err && target->format)
			err = output_save_as(bundle->profiles[event], path, target->format - 1,
					     &style, error);
		else if (!err)
			err = output_save(bundle->profiles[event], path, &style, error);
		if (err)
			result = err;
	}
	return result;
}
