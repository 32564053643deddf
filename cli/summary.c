#include "cli/summary.h"

#include "cli/cli.h"
#include "pprof/model.h"

#include <inttypes.h>
#include <stdio.h>

static double percent(int64_t part, int64_t whole)
{
	return whole > 0 ? 100.0 * (double)part / (double)whole : 0;
}

void summary_print(const struct profile *profile, enum event event, const char *where)
{
	struct profile_totals totals = profile_totals(profile);
	bool lacks_jvm = event_table[event].first_jdk && !profile_comment_of(profile, "jvm");

	cli_say("%s: %" PRId64 " %s%s, %.1f%% broken, %.1f%% lost%s%s", event_name(event),
		totals.samples, event_table[event].counted,
		lacks_jvm ? " (this event needs a JVM)" : "", percent(totals.broken, totals.all),
		percent(totals.lost, totals.all), *where ? ", in " : "", where);
}

int summary_save(const struct bundle *bundle, const struct bundle_target *target, const char *note,
		 struct error *error)
{
	char path[PATH_MAX], where[PATH_MAX + 128];
	int err = bundle_save(bundle, target, error);

	for (enum event event = 0; !err && event < EVENT_COUNT; event++) {
		if (!bundle->profiles[event] ||
		    (err = bundle_path(bundle, event, target, path, error)))
			continue;
		snprintf(where, sizeof(where), "%s%s", path, note);
		summary_print(bundle->profiles[event], event, where);
	}
	return err;
}
