#include "agent/sinks/file.h"

#include "agent/store/bundle_file.h"
#include "control/options/pattern.h"
#include "platform/os/clock.h"
#include "platform/os/log.h"
#include "platform/os/thread.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

static int check_writable(struct sink *sink, struct error *error)
{
	const struct options *options = &sink->recording->options;

	if (!*options->out || *options->collector || !options_are_first_process(options))
		return 0;
	return pattern_check_writable(options->out, getpid(), options->sampling.events, error);
}

static void save(const struct options *options, const struct bundle *bundle,
		 struct file_result *result)
{
	bool is_first = options_are_first_process(options) && !options->shares_out;
	struct bundle_target target = { options->out, getpid(), !is_first || *options->collector,
					options->threads, options->format };
	char path[PATH_MAX];

	/* A script runs many programs that are over before their first sample. */
	if (!is_first && bundle_samples(bundle) == 0)
		return;
	result->err = bundle_save(bundle, &target, &result->error);
	for (enum event event = 0; !result->err && event < EVENT_COUNT; event++) {
		size_t used = strlen(result->files);

		if (bundle->profiles[event] &&
		    !bundle_path(bundle, event, &target, path, &result->error))
			snprintf(result->files + used, sizeof(result->files) - used, "%s%.900s",
				 used ? ", " : "", path);
		if (*result->files && pattern_joins(options->out, bundle_events(bundle)))
			break;
	}
}

static void run(struct sink *sink)
{
	struct recording *recording = sink->recording;
	struct file_result *result = sink->state;

	sink_rest(sink, THREAD_FOR_EVER);

	bool is_delivered = recording->to_record.phase == UPLINK_DELIVERED;

	pthread_mutex_lock(&sink->lock);
	sink_gather(sink);
	pthread_mutex_unlock(&sink->lock);
	/* Until it is done, others only read what it holds. */
	if (*recording->options.out && !is_delivered)
		save(&recording->options, &sink->held, result);
	if (result->err && !recording->is_stopped)
		log_line("%s", result->error.text);
}

const struct sink_kind file_sink = {
	.state_size = sizeof(struct file_result),
	.runs_unopened = true,
	.open = check_writable,
	.run = run,
};
