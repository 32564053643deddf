#include "agent/net/metrics.h"

#include "platform/base/array.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

/* By Prometheus's conventions, a name tells both the type and the unit. */
struct metric {
	const char *name;
	uint64_t value; /* nanoseconds, for a metric in seconds */
	const char *help;
};

static void append(struct metrics *metrics, const struct metric *metric)
{
	size_t used = strlen(metrics->text);
	/* Not %f, whose decimal point is that of the host's locale. */
	const char *scale = strstr(metric->name, "_seconds") ? "e-9" : "";
	const char *type = strstr(metric->name, "_total") ? "counter" : "gauge";

	snprintf(metrics->text + used, sizeof(metrics->text) - used,
		 "# HELP sigwalk_%s %s\n# TYPE sigwalk_%s %s\nsigwalk_%s %" PRIu64 "%s\n",
		 metric->name, metric->help, metric->name, type, metric->name, metric->value,
		 scale);
}

void metrics_format(struct metrics *metrics, const struct recording *recording)
{
	const struct store_counters *store = &recording->store_counters;
	const struct net_counters *net = &recording->net_counters;
	struct stream_status status = stream_status(recording->subscription.stream);
	const struct metric all[] = {
		{ "samples_total", status.counters.samples, "Samples taken." },
		{ "broken_samples_total", status.counters.broken,
		  "Samples whose stack is incomplete." },
		{ "lost_samples_total", status.counters.lost,
		  "Samples dropped because a ring was full." },
		{ "unsampled_cpu_seconds_total", status.counters.unsampled_ns,
		  "CPU time that no sample covered." },
		{ "consumer_cpu_seconds_total", status.consumer_cpu_ns,
		  "CPU time spent turning samples into rows of the log." },
		{ "store_cpu_seconds_total", store->cpu_ns,
		  "CPU time spent on windows and journals." },
		{ "cpu_interval_seconds", status.config.interval[EVENT_CPU],
		  "CPU time between samples." },
		{ "threads", status.threads, "Threads being sampled." },
		{ "methods", status.methods, "Entries in the method table." },
		{ "call_sites", status.sites, "Entries in the map cache." },
		{ "files_written_total", store->files_written, "Windows written." },
		{ "write_failures_total", store->write_failures,
		  "Failed writes of a window or journal." },
		{ "scrapes_total", net->scrapes, "Profiles served." },
		{ "pushes_total", net->push.accepted, "Profiles that the server accepted." },
		{ "push_failures_total", net->push.failures, "Attempts to push that failed." },
		{ "push_dropped_total", net->push.dropped, "Profiles given up on." },
		{ "otlp_pushes_total", net->otlp.accepted,
		  "Requests that the Collector accepted." },
		{ "otlp_failures_total", net->otlp.failures,
		  "Attempts to send by OTLP that failed." },
		{ "otlp_dropped_total", net->otlp.dropped, "OTLP requests given up on." },
	};

	metrics->text[0] = '\0';
	for (size_t i = 0; i < ARRAY_COUNT(all); i++)
		append(metrics, &all[i]);
}
