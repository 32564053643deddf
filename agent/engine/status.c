#include "agent/engine/status.h"

#include "platform/base/text.h"

#include <inttypes.h>

static void print_sampling(const struct sampling *config, struct writer *out)
{
	static const char *const engines[] = { "auto", "perf", "timer" };
	static const char *const walkers[] = { "auto", "direct", "asgct", "jvmti" };

	writer_printf(out, "events %s\nengine %s\nwalker %s\n", sampling_list(config).text,
		      engines[config->engine], walkers[config->walker]);
	for (enum event event = 0; event < EVENT_COUNT; event++)
		if (sampling_has(config, event))
			writer_printf(out, "%s %" PRIu64 "\n", event_table[event].interval_field,
				      config->interval[event]);
}

static void print_stream(struct stream *stream, struct writer *out)
{
	struct stream_status status = stream_status(stream);
	const struct consumer_counters *counters = &status.counters;

	writer_printf(out, "state %s\n", status.config.events ? "sampling" : "idle");
	if (status.config.events)
		print_sampling(&status.config, out);
	writer_printf(out, "samples %" PRIu64 "\nbroken %" PRIu64 "\nlost %" PRIu64 "\n",
		      counters->samples, counters->broken, counters->lost);
	writer_printf(out, "unsampled_ns %" PRIu64 "\nconsumer_cpu_ns %" PRIu64 "\n",
		      counters->unsampled_ns, status.consumer_cpu_ns);
	writer_printf(out, "threads %" PRIu64 "\nmethods %" PRIu64 "\nsites %" PRIu64 "\n",
		      status.threads, status.methods, status.sites);
}

static void print_output(const char *name, const char *value, struct writer *out)
{
	if (!*value)
		return;
	writer_printf(out, " %s=", name);
	text_escape(out, value, '\0');
}

static void print_recording(const struct recording *recording, struct writer *out)
{
	const struct options *options = &recording->options;

	writer_printf(out, "recording %u %s %s", recording->id,
		      recording_is_running(recording) ? "running" : "ended",
		      sampling_list(&options->sampling).text);
	print_output("out", options->out, out);
	print_output("dir", options->dir, out);
	print_output("listen", recording->has_port ? options->listen : "", out);
	/* Not the URL, which may hold a secret. */
	writer_printf(out, "%s%s\n", *options->push ? " push" : "", *options->otlp ? " otlp" : "");
}

static void print_obstacles(const struct engine *engine, struct writer *out)
{
	size_t count = 0;

	for (const struct recording *each = engine->newest; each; each = each->older) {
		for (size_t i = 0; each->id && recording_is_running(each) && i < SINK_PLACES; i++) {
			if (!each->sinks[i].is_waiting)
				continue;
			writer_text(out, count++ ? "; " : "retrying ");
			text_escape(out, each->sinks[i].obstacle.text, '\0');
		}
	}
	writer_text(out, count ? "\n" : "");
}

static void print_recordings(const struct engine *engine, struct writer *out)
{
	const char *newest_out = NULL;
	size_t count = 0;

	for (const struct recording *each = engine->newest; each; each = each->older) {
		if (!each->id || recording_is_spent(each))
			continue;
		count++;
		if (!newest_out && *each->options.out)
			newest_out = each->options.out;
		for (const struct sink *sink = each->sinks + SINK_PLACES; sink-- > each->sinks;)
			if (sink->kind && sink->kind->print_status && recording_is_running(each))
				sink->kind->print_status(sink, out);
	}
	if (newest_out)
		sink_print_field(out, "out", newest_out);
	writer_printf(out, "recordings %zu\n", count);
	for (const struct recording *each = engine->newest; each; each = each->older)
		if (each->id)
			print_recording(each, out);
}

void status_print(struct engine *engine, struct writer *out)
{
	writer_text(out, "version " SIGWALK_VERSION "\n");
	print_stream(&engine->stream, out);
	pthread_mutex_lock(&engine->lock);
	print_obstacles(engine, out);
	print_recordings(engine, out);
	pthread_mutex_unlock(&engine->lock);
}
