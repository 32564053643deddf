#include "control/options/synonyms.h"

#include "control/options/table.h"
#include "formats/output.h"
#include "platform/base/array.h"
#include "platform/base/spelling.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define FORMAT_OPTION "out-format"
#define WHEN_READING(how) "give " how " to 'sigwalk top' or 'sigwalk convert'"
#define NO_NAMING "frames have one spelling, and pprof files keep signatures and libraries"

enum meaning {
	SAME_AS,    /* our option */
	ADDS_EVENT, /* our event; a value is its interval */
	IS_EVENT,   /* a value of `event`, not an option */
	IS_FORMAT,
	NEEDLESS, /* sigwalk does so anyway, or has no need to */
	LACKING,  /* with what to do instead */
};

static const struct synonym {
	const char *name;
	enum meaning meaning;
	const char *ours;
} table[] = {
	{ "file", SAME_AS, "out" },
	{ "timeout", SAME_AS, "duration" },
	{ "jstackdepth", SAME_AS, "depth" },

	{ "wall", ADDS_EVENT, "wall" },
	{ "alloc", ADDS_EVENT, "alloc" },
	{ "lock", ADDS_EVENT, "lock" },
	{ "nativelock", ADDS_EVENT, "lock" },
	{ "nativemem", ADDS_EVENT, "malloc" },
	{ "itimer", IS_EVENT, "cpu" },
	{ "ctimer", IS_EVENT, "cpu" },
	{ "cpu-clock", IS_EVENT, "cpu" },

	{ "collapsed", IS_FORMAT, "folded" },
	{ "flamegraph", IS_FORMAT, "html" },
	{ "jfr", IS_FORMAT, "jfr" },

	{ "start", NEEDLESS, NULL },
	{ "live", NEEDLESS, NULL },
	{ "nofree", NEEDLESS, NULL },
	{ "cstack", NEEDLESS, NULL },
	{ "dot", NEEDLESS, NULL },
	{ "norm", NEEDLESS, NULL },
	{ "alluser", NEEDLESS, NULL },
	{ "fdtransfer", NEEDLESS, NULL },
	{ "framebuf", NEEDLESS, NULL },
	{ "chunksize", NEEDLESS, NULL },
	{ "chunktime", NEEDLESS, NULL },
	{ "safemode", NEEDLESS, NULL },
	{ "loglevel", NEEDLESS, NULL },
	{ "quiet", NEEDLESS, NULL },
	{ "title", NEEDLESS, NULL },
	{ "width", NEEDLESS, NULL },
	{ "minwidth", NEEDLESS, NULL },

	{ "loop", LACKING, "write dir=FOLDER,every=TIME, which also deletes old files" },
	{ "server", LACKING, "write listen=PORT" },
	{ "include", LACKING, WHEN_READING("--focus") },
	{ "exclude", LACKING, WHEN_READING("--ignore") },
	{ "filter", LACKING, WHEN_READING("--thread") },
	{ "total", LACKING, "write a .pb.gz file, and " WHEN_READING("--type") },
	{ "flat", LACKING, "write a .pb.gz file, and run 'sigwalk top' on it" },
	{ "traces", LACKING, "write a .folded file, which has a line for each stack" },
	{ "tree", LACKING, "write an .html file" },
	{ "reverse", LACKING, "write an .html file, and choose Callers in it" },
	{ "simple", LACKING, NO_NAMING },
	{ "sig", LACKING, NO_NAMING },
	{ "ann", LACKING, NO_NAMING },
	{ "lib", LACKING, NO_NAMING },
	{ "trace", LACKING, "write span=CLASS.METHOD, under -javaagent" },
	{ "begin", LACKING, "mark that code as a span" },
	{ "end", LACKING, "mark that code as a span" },
	{ "jfrsync", LACKING, "add -XX:StartFlightRecording, which can run beside sigwalk" },
	{ "all", LACKING, "write event=cpu+wall+alloc+lock+malloc" },
	{ "resume", LACKING, "write start, and give 'sigwalk convert' both files" },
	{ "stop", LACKING, "run 'sigwalk stop -p PID'" },
	{ "dump", LACKING, "run 'sigwalk dump -p PID'" },
	{ "status", LACKING, "run 'sigwalk status -p PID'" },
};

static const struct synonym *find(const char *name)
{
	for (size_t i = 0; i < ARRAY_COUNT(table); i++)
		if (spelling_matches(name, table[i].name))
			return &table[i];
	return NULL;
}

bool synonyms_names_format(const char *name)
{
	const struct synonym *synonym = find(name);

	return synonym ? synonym->meaning == IS_FORMAT : spelling_matches(name, FORMAT_OPTION);
}

const char *synonyms_our_name(const char *name)
{
	const struct synonym *synonym = find(name);

	return synonym && synonym->meaning == SAME_AS ? synonym->ours : NULL;
}

static bool is_number(const char *text)
{
	return text && *text && !text[strspn(text, "0123456789")];
}

static const struct option_row *interval_of(enum event event)
{
	const struct option_row *row = option_table;

	while (row->offset !=
	       offsetof(struct options, sampling.interval) + event * sizeof(uint64_t))
		row++;
	return row;
}

/* There a bare time is in nanoseconds, and zero asks for the least. A bare time that is too short
 * for us was more likely meant in another unit, and is refused for lack of one. */
static int set_interval(struct options *options, enum event event, const char *value,
			struct error *error)
{
	const struct option_row *row = interval_of(event);
	uint64_t number = strtoull(value, NULL, 10);
	bool is_time = row->kind == OPTION_INTERVAL;
	char text[32];

	if (!is_number(value) || (is_time && number < row->least))
		return options_set(options, row->name, value, error);
	snprintf(text, sizeof(text), "%" PRIu64 "%s", number ?: row->least, is_time ? "ns" : "");
	return options_set(options, row->name, text, error);
}

static int set_file(struct options *options, const char *value, struct error *error)
{
	enum output_format format;

	if (value && *value && !options->format && output_format_of(value, &format, error))
		return error_set(error, EINVAL,
				 "cannot tell the format of %.300s: add collapsed, or end it "
				 "in " OUTPUT_ENDINGS,
				 value);
	return options_set(options, "out", value, error);
}

static int set_ours(struct synonyms *list, const char *name, const char *value, struct error *error)
{
	const struct synonym *event = value && spelling_matches(name, "event") ? find(value) : NULL;

	if (event && (event->meaning == IS_EVENT || event->meaning == ADDS_EVENT))
		value = event->ours;
	if (spelling_matches(name, "interval")) {
		bool is_bare = is_number(value) && strlen(value) < sizeof(list->bare_interval);

		snprintf(list->bare_interval, sizeof(list->bare_interval), "%s",
			 is_bare ? value : "");
		if (is_bare)
			return 0;
	}
	return options_set(list->options, name, value, error);
}

int synonyms_set(struct synonyms *list, const char *name, const char *value, struct error *error)
{
	const struct synonym *synonym = option_named(option_table, name) ? NULL : find(name);

	if (!synonym || synonym->meaning == IS_EVENT)
		return set_ours(list, name, value, error);
	switch (synonym->meaning) {
	case SAME_AS:
		return strcmp(synonym->ours, "out") == 0
			       ? set_file(list->options, value, error)
			       : options_set(list->options, synonym->ours, value, error);
	case ADDS_EVENT:
		list->added_events |= EVENT_BIT(event_named(synonym->ours));
		return value ? set_interval(list->options, event_named(synonym->ours), value, error)
			     : 0;
	case IS_FORMAT:
		return options_set(list->options, FORMAT_OPTION, synonym->ours, error);
	case LACKING:
		return error_set(error, EINVAL, "sigwalk lacks async-profiler's '%s': %s",
				 synonym->name, synonym->ours);
	default:
		return 0;
	}
}

int synonyms_finish(struct synonyms *list, struct error *error)
{
	struct options *options = list->options;
	struct sampling all = options->sampling;
	bool names_event = options_given(options, "event");
	unsigned main_events = names_event || !list->added_events ? all.events : list->added_events;
	enum event main_event = main_events ? (enum event)__builtin_ctz(main_events) : EVENT_CPU;
	int err = 0;

	all.events = main_events | list->added_events;
	if (list->added_events)
		err = options_set(options, "event", sampling_list(&all).text, error);
	if (!err && *list->bare_interval)
		err = set_interval(
			options, event_table[main_event].follows_interval ? EVENT_CPU : main_event,
			list->bare_interval, error);
	return err;
}
