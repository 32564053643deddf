#include "formats/perf/script.h"

#include "formats/perf/line.h"
#include "platform/base/array.h"
#include "pprof/codec.h"
#include "pprof/model.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
	MOST_LISTED = 12
};

struct reader {
	struct text_lines *lines;
	struct reading *reading;
	struct profile *profile;
	struct intern events; /* their names, as they were met */
	uint32_t chosen;      /* among those */
	uint64_t other_samples;
	double earliest, latest;

	bool is_in_sample;
	int64_t values[2];
	struct profile_label thread;
	uint32_t own_frame; /* on the sample's line */
	uint32_t *stack;
	size_t depth, stack_capacity;
	uint64_t frame_count;

	/* Each spelling of a frame is parsed once. */
	struct intern spellings;
	uint32_t *locations;
	size_t location_capacity;
};

bool perf_script_detect(const char *first_line)
{
	const char *last_word = strrchr(first_line, ' ');
	struct perf_sample_line line;
	bool may_be_folded = last_word && !last_word[1 + strspn(last_word + 1, "-0123456789")];

	return perf_line_parse_sample(first_line, &line) &&
	       (!may_be_folded || (line.has_time && !strchr(first_line, ';')));
}

bool perf_script_is_timed_sample(const char *text)
{
	struct perf_sample_line line;

	return perf_line_parse_sample(text, &line) && line.has_time && *line.event &&
	       line.command.size <= PERF_COMMAND_BYTES;
}

static uint32_t add_location(struct profile *profile, const struct perf_frame_line *frame)
{
	struct profile_function function = {
		.name = profile_string_of_size(profile, frame->symbol.at, frame->symbol.size)
	};
	struct profile_mapping file = { .file = profile_string_of_size(profile, frame->file.at,
								       frame->file.size) };
	struct profile_line line = { .function = function.name
							 ? profile_function_from(profile, &function)
							 : 0 };
	uint32_t mapping = frame->is_inlined ? profile_kind_mapping(profile, FRAME_INLINED)
			   : file.file	     ? profile_mapping(profile, &file)
					     : 0;

	return profile_location(profile, mapping, 0, &line, function.name != 0);
}

/* Zero if the text is no frame, or on failure. */
static uint32_t location_of(struct reader *reader, const char *text)
{
	uint32_t known = reader->spellings.count;
	uint32_t id = intern_add(&reader->spellings, text, strlen(text));
	struct perf_frame_line frame;

	if (!id || !array_reserve(reader->locations, reader->location_capacity, (size_t)id + 1)) {
		text_lines_check(reader->lines, -ENOMEM);
		return 0;
	}
	if (id > known)
		reader->locations[id] = perf_line_parse_frame(text, &frame)
						? add_location(reader->profile, &frame)
						: 0;
	return reader->locations[id];
}

static void add_frame(struct reader *reader, uint32_t location)
{
	if (reader->depth == READ_MAX_DEPTH)
		text_lines_over_limit(reader->lines, "frames in a stack", READ_MAX_DEPTH);
	else if (++reader->frame_count > READ_MAX_FRAMES)
		text_lines_over_limit(reader->lines, "frames in a file", READ_MAX_FRAMES);
	else if (!array_reserve(reader->stack, reader->stack_capacity, reader->depth + 1))
		text_lines_check(reader->lines, -ENOMEM);
	else if (location)
		reader->stack[reader->depth++] = location;
}

static void end_sample(struct reader *reader)
{
	if (!reader->is_in_sample)
		return;
	if (!reader->depth)
		add_frame(reader, reader->own_frame);
	text_lines_check(reader->lines,
			 profile_add(reader->profile, reader->stack, reader->depth, &reader->thread,
				     reader->thread.value != 0, reader->values));
	reader->is_in_sample = false;
	reader->depth = 0;
}

/* EVENT_COUNT if it is none of ours. */
static enum event event_of(const char *name)
{
	if (strcmp(name, "cpu-clock") == 0 || strcmp(name, "task-clock") == 0)
		return EVENT_CPU;
	return strchr(name, ':') ? EVENT_TRACEPOINT
				 : event_named(strcmp(name, "cpu-cycles") == 0 ? "cycles" : name);
}

static struct event_type type_of(const char *name)
{
	enum event event = event_of(name);

	return event < EVENT_COUNT ? event_table[event].period
				   : (struct event_type){ name, "count" };
}

static bool is_wanted(const struct reading *reading, const char *name)
{
	if (reading->event_name)
		return strcasecmp(reading->event_name, name) == 0;
	if (reading->has_event)
		return event_of(name) == reading->event;
	return !reading->type || strcasecmp(reading->type, "samples") == 0 ||
	       strcasecmp(reading->type, type_of(name).name) == 0;
}

static void set_types(struct profile *profile, const struct perf_sample_line *line)
{
	struct event_type type = type_of(line->event);
	enum event event = event_of(line->event);

	profile_add_type(profile, "samples", "count");
	if (*line->event)
		profile_comment(profile, "event",
				event < EVENT_COUNT ? event_name(event) : line->event);
	if (!line->period || !*line->event)
		return;
	profile->main_type = profile_add_type(profile, type.name, type.unit);
	profile->period_type = profile->types[profile->main_type];
	profile->info.period = line->period;
}

static void begin_sample(struct reader *reader, const struct perf_sample_line *line)
{
	struct profile *profile = reader->profile;
	uint32_t event = intern_add(&reader->events, line->event, strlen(line->event) + 1);

	end_sample(reader);
	if (text_lines_check(reader->lines, event ? 0 : -ENOMEM))
		return;
	if (!reader->chosen && is_wanted(reader->reading, line->event)) {
		reader->chosen = event;
		reader->earliest = reader->latest = line->seconds;
		set_types(profile, line);
	}
	if (event != reader->chosen) {
		reader->other_samples++;
		return;
	}
	reader->is_in_sample = true;
	reader->earliest = MIN(reader->earliest, line->seconds);
	reader->latest = MAX(reader->latest, line->seconds);
	reader->values[0] = 1;
	reader->values[1] = line->period;
	reader->thread.key = profile_string(profile, "thread");
	reader->thread.value =
		profile_string_of_size(profile, line->command.at, line->command.size);
	/* A tracepoint has its own text there. */
	reader->own_frame =
		*line->rest && !strchr(line->event, ':') ? location_of(reader, line->rest) : 0;
}

static bool is_whole_frame(const char *text)
{
	struct perf_frame_line frame;

	return perf_line_parse_frame(text, &frame) && text[strlen(text) - 1] == ')';
}

/* Indented lines that are no frames, such as those of source code, are skipped. A tab begins a
 * frame, unless it is a command's first letter. */
static void read_line(struct reader *reader)
{
	struct text_lines *lines = reader->lines;
	struct perf_sample_line line;
	bool may_be_sample = lines->indent != '\t' || lines->text[lines->size - 1] == ':';
	bool is_sample = may_be_sample && perf_line_parse_sample(lines->text, &line) &&
			 (lines->indent != '\t' || line.has_time);

	if (is_sample ? line.is_record : may_be_sample && strstr(lines->text, PERF_RECORD))
		end_sample(reader);
	else if (is_sample)
		begin_sample(reader, &line);
	else if (!lines->indent && lines->text[0] == '#')
		return;
	else if (!lines->indent && !(reader->events.count && is_whole_frame(lines->text)))
		text_lines_refuse(lines, "a sample of perf script");
	else if (reader->is_in_sample)
		add_frame(reader, location_of(reader, lines->text));
}

static void tell_of_others(struct reader *reader)
{
	struct reading *reading = reader->reading;
	struct writer others = { 0 };

	for (uint32_t id = 1; id <= MIN(reader->events.count, MOST_LISTED); id++)
		if (id != reader->chosen)
			writer_printf(&others, "%s%s", others.size ? ", " : "",
				      (const char *)intern_key(&reader->events, id));
	if (!reader->chosen)
		reader->lines->err = error_set(reader->lines->error, READING_LACKS_EVENT,
					       "perf's output holds other events only: %s",
					       writer_string(&others));
	else if (others.size && !reading_names_event(reading) && !reading->type)
		writer_printf(&reading->notes,
			      "this is %s; --event or --type also picks from %s (%" PRIu64
			      " samples)\n",
			      (const char *)intern_key(&reader->events, reader->chosen),
			      writer_string(&others), reader->other_samples);
	writer_close(&others);
}

int perf_script_read(struct text_lines *lines, struct reading *reading, struct profile **profile)
{
	struct reader reader = { lines, reading, .profile = profile_new() };

	if (!reader.profile)
		return text_lines_check(lines, -ENOMEM);
	for (; lines->text; text_lines_next(lines))
		read_line(&reader);
	end_sample(&reader);
	if (!lines->err)
		tell_of_others(&reader);
	/* perf's clock starts at the boot, so its times are no dates. */
	reader.profile->info.duration_ns =
		(int64_t)(MIN(reader.latest - reader.earliest, 1e9) * 1e9);
	reading->has_chosen = true;
	if (lines->err)
		profile_free(reader.profile);
	*profile = lines->err ? NULL : reader.profile;
	intern_clear(&reader.events);
	intern_clear(&reader.spellings);
	free(reader.locations);
	free(reader.stack);
	return lines->err;
}
