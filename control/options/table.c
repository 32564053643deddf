#include "control/options/table.h"

#include "control/options/synonyms.h"
#include "formats/output.h"
#include "platform/base/spelling.h"
#include "platform/os/clock.h"

#include <string.h>

#define FIELD(member) OPTION_FIELD(struct options, member)
#define UNWRAP(...) __VA_ARGS__
#define HOUR (3600 * SECOND)
#define TEN_YEARS (3650 * (24 * HOUR))

const struct option_row option_table[] = {
#define FORMAT(id, name, ...) "|" name
	{ "out-format", 0, OPTIONS_INTERNAL, OPTION_CHOICE, FIELD(format), .value = "ending"
#include "formats/formats.def"
	},
	{ "out", 'o', OPTIONS_OUTPUT, OPTION_PATTERN, FIELD(out), "FILE",
	  .help = "Where the profile goes: " OUTPUT_ENDINGS },
	{ "threads", 0, OPTIONS_OUTPUT, OPTION_FLAG, FIELD(threads),
	  .help = "Start folded and HTML stacks with the thread's name, and send it by OTLP" },
	{ "times", 0, OPTIONS_OUTPUT, OPTION_FLAG, FIELD(sampling.keeps_times), "on|off", "on",
	  .help = "Keep the time of each sample, for --from and --to" },

	{ "event", 'e', OPTIONS_SAMPLING, OPTION_EVENTS, FIELD(sampling), "EVENTS", "cpu",
	  .help = "cpu, wall, alloc, lock, malloc, a counter below or GROUP:TRACEPOINT; join with "
		  "+" },
	{ "duration", 'd', OPTIONS_SAMPLING, OPTION_DURATION, FIELD(duration_ns), "TIME", NULL,
	  MILLISECOND, TEN_YEARS, .help = "Stop after this long, rather than at exit" },
#define EVENT(id, source, text, option, ...)                                                       \
	{ .group = OPTIONS_SAMPLING, FIELD(sampling.interval[EVENT_##id]), UNWRAP option },
#include "platform/base/events.def"
#undef EVENT
	{ "gc", 0, OPTIONS_SAMPLING, OPTION_FLAG, FIELD(sampling.collects),
	  .help = "Collect garbage before alloc reports what is in use" },
	{ "exit-gc", 0, OPTIONS_SAMPLING, OPTION_FLAG, FIELD(sampling.collects_at_exit),
	  .initial = "on", .help = "Do so as the JVM exits; --exit-gc=off does not" },
	{ "depth", 0, OPTIONS_SAMPLING, OPTION_COUNT, FIELD(sampling.depth), "N", "2048", 1, 8192,
	  .help = "Most frames in a stack" },
	{ "hidden", 0, OPTIONS_SAMPLING, OPTION_FLAG, FIELD(sampling.show_hidden),
	  .help = "Show the frames that Java's own stack traces hide" },
	{ "engine", 0, OPTIONS_SAMPLING, OPTION_CHOICE, FIELD(sampling.engine), "auto|perf|timer",
	  "auto", .help = "What interrupts threads" },
	{ "walker", 0, OPTIONS_SAMPLING, OPTION_CHOICE, FIELD(sampling.walker),
	  "auto|direct|asgct|jvmti", "auto", .help = "What walks Java stacks" },
	{ "signal", 0, OPTIONS_SAMPLING, OPTION_SIGNAL, FIELD(sampling.signal), "SIGNAL", "SIGPROF",
	  .help = "The signal that takes samples" },

	{ "dir", 0, OPTIONS_CONTINUOUS, OPTION_PATH, FIELD(dir), "DIR",
	  .help = "Write one profile for each window into this directory" },
	{ "every", 0, OPTIONS_CONTINUOUS, OPTION_DURATION, FIELD(every_ns), "TIME", "60s",
	  10 * MILLISECOND, 24 * HOUR, .help = "Length of a window" },
	{ "keep", 0, OPTIONS_CONTINUOUS, OPTION_DURATION, FIELD(keep_ns), "TIME", "24h",
	  10 * MILLISECOND, TEN_YEARS, .help = "Delete windows older than this" },
	{ "max-size", 0, OPTIONS_CONTINUOUS, OPTION_SIZE, FIELD(max_size), "SIZE", "1GiB", 1 << 10,
	  UINT64_C(1) << 50, .help = "Delete the oldest windows beyond this total" },
	{ "service", 0, OPTIONS_CONTINUOUS, OPTION_TEXT, FIELD(service), "NAME",
	  .help = "The name in file names and pushed profiles" },
	{ "label", 0, OPTIONS_CONTINUOUS, OPTION_LABEL, FIELD(labels), "KEY=VALUE",
	  .help = "A label for this process's profiles; may be repeated" },
	{ "listen", 0, OPTIONS_CONTINUOUS, OPTION_TEXT, FIELD(listen), "[HOST:]PORT",
	  .help = "Serve profiles over HTTP; a bare port means loopback" },
	{ "token-file", 0, OPTIONS_CONTINUOUS, OPTION_PATH, FIELD(token_file), "FILE",
	  .help = "Holds the token that HTTP clients must send", .is_secret = true },
	{ "no-token", 0, OPTIONS_CONTINUOUS, OPTION_FLAG, FIELD(no_token),
	  .help = "Listen beyond loopback without a token" },
	{ "hosts", 0, OPTIONS_CONTINUOUS, OPTION_HOSTS, FIELD(hosts), "NAME+NAME",
	  .help = "The names by which HTTP clients may call this host" },
	{ "allow", 0, OPTIONS_CONTINUOUS, OPTION_EVENTS, FIELD(allowed), "EVENTS",
	  .help = "Events that change the host, and that may be switched on later all the same" },
	{ "push", 0, OPTIONS_CONTINUOUS, OPTION_TEXT, FIELD(push), "URL",
	  .help = "Send profiles to this Pyroscope server" },
	{ "push-auth-file", 0, OPTIONS_CONTINUOUS, OPTION_PATH, FIELD(push_auth_file), "FILE",
	  .help = "Holds the credentials for push", .is_secret = true },
	{ "tenant", 0, OPTIONS_CONTINUOUS, OPTION_TEXT, FIELD(tenant), "ID",
	  .help = "The tenant for push" },

	{ "otlp", 0, OPTIONS_CONTINUOUS, OPTION_SWITCH, FIELD(otlp), "URL|on",
	  .help = "Send profiles to this OpenTelemetry Collector, or as OTEL_* says" },

	{ "log", 0, OPTIONS_PROCESS, OPTION_PATH, FIELD(log), "FILE",
	  .help = "Add sigwalk's own messages to this file" },
	{ "control", 0, OPTIONS_PROCESS, OPTION_FLAG, FIELD(has_control), "on|off", "on",
	  .help = "Let commands such as start and dump reach the process" },

	{ "spans", 0, OPTIONS_PROCESS, OPTION_FLAG, FIELD(marks_requests), "on|off", "on",
	  .help = "Have sigwalk.jar make a span of each HTTP request" },
	{ "span", 0, OPTIONS_PROCESS, OPTION_METHODS, FIELD(marked_methods), "CLASS.METHOD",
	  .help = "Have it make one of each call of this method; takes * and may be repeated" },

	{ "idle", 0, OPTIONS_LOADING, OPTION_FLAG, FIELD(idle),
	  .help = "Load the library, and sample nothing until asked" },

	{ "first-pid", 0, OPTIONS_INTERNAL, OPTION_COUNT, FIELD(first_pid), .most = INT_MAX },
	{ "collector", 0, OPTIONS_INTERNAL, OPTION_TEXT, FIELD(collector), .help = NULL },
	{ "tree", 0, OPTIONS_INTERNAL, OPTION_TEXT, FIELD(tree), .help = NULL },
	{ 0 },
};

const struct option_row *option_named(const struct option_row *table, const char *name)
{
	for (const struct option_row *row = table; row->name; row++)
		if (spelling_matches(name, row->name))
			return row;
	return NULL;
}

const char *option_nearest(const char *name)
{
	const char *ours = synonyms_our_name(name);
	struct spelling spelling = { .typed = name };

	if (ours)
		return ours;
	for (const struct option_row *row = option_table; row->name; row++)
		if (row->group != OPTIONS_INTERNAL)
			spelling_consider(&spelling, row->name);
	return spelling.nearest;
}
