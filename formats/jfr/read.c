/* Reads a file's chunks in turn, and keeps the best of the events that were asked for. */
#include "formats/jfr/jfr.h"

#include "formats/jfr/events.h"
#include "formats/jfr/feed.h"
#include "pprof/codec.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

struct reader {
	struct reading *reading;
	struct error *error;
	size_t chunk_count;
	uint64_t whole_bytes, frame_count;
	bool is_cut_short;

	struct jfr_settings settings;
	unsigned present;
	enum jfr_group group;
	struct profile *profile;
	int64_t start_ns, end_ns;
};

bool jfr_detect(const void *bytes, size_t size)
{
	return size >= sizeof(JFR_MAGIC) && memcmp(bytes, JFR_MAGIC, sizeof(JFR_MAGIC)) == 0;
}

static int add_events(struct reader *reader, const struct jfr_events *events)
{
	enum jfr_group best = (enum jfr_group)__builtin_ctz(events->wanted | 1U << GROUPS);

	/* Earlier chunks had none of it, so nothing of it is lost. */
	if (best < reader->group) {
		profile_free(reader->profile);
		reader->profile = jfr_events_new_profile(events, best);
		reader->group = best;
		if (!reader->profile)
			return -ENOMEM;
	}
	if (!reader->profile)
		return 0;

	struct jfr_samples samples = { events->chunk, reader->profile,
				       .frame_count = reader->frame_count };
	int err = jfr_events_add(events, reader->group, &samples);

	reader->frame_count = samples.frame_count;
	jfr_samples_clear(&samples);
	return err ?: reader->profile->out_of_memory ? -ENOMEM : 0;
}

static int read_chunk(struct reader *reader, struct jfr_load *load)
{
	struct jfr_chunk *chunk = &load->chunk;
	struct jfr_events events = { chunk, &reader->settings, .reading = reader->reading };
	int err = load->err;

	if (!err)
		err = jfr_events_survey(&events) ? add_events(reader, &events) : -EINVAL;
	reader->present |= events.present;
	reader->start_ns = MIN(reader->start_ns, chunk->start_ns);
	reader->end_ns = MAX(reader->end_ns, chunk->start_ns + chunk->duration_ns);
	reader->chunk_count++;
	if (err == -EINVAL || chunk->is_corrupt)
		return error_set(reader->error, EINVAL,
				 "the JFR chunk that starts at byte %" PRIu64 " is corrupt",
				 reader->whole_bytes);
	if (err == -EFBIG)
		return error_set(reader->error, EFBIG,
				 "more frames than the limit of %d in a stack, or %d in a file",
				 READ_MAX_DEPTH, READ_MAX_FRAMES);
	reader->whole_bytes += load->size;
	return err ? profile_explain(err, reader->error) : 0;
}

/* The events that are there, besides the one that was read. */
static void list_others(const struct reader *reader, struct writer *out)
{
	const char *chosen =
		reader->profile ? jfr_group_name(&reader->settings, reader->group) : "";
	const char *last = "";

	for (enum jfr_group group = 0; group < GROUPS; group++) {
		const char *name = jfr_group_name(&reader->settings, group);

		if (!(reader->present & 1U << group) || !strcmp(name, chosen) ||
		    !strcmp(name, last))
			continue;
		writer_printf(out, "%s%s", *last ? ", " : "", name);
		last = name;
	}
}

static int finish(struct reader *reader, const char *others)
{
	struct reading *reading = reader->reading;
	const char *asked = reading_names_event(reading);

	if (!reader->chunk_count)
		return error_set(
			reader->error, EINVAL,
			"the JFR recording is cut short within its first chunk, which keeps "
			"its names at the end");
	if (reader->is_cut_short)
		writer_printf(&reading->notes,
			      "the recording is cut short: only its %zu whole chunk%s, of %" PRIu64
			      " bytes, can be read\n",
			      reader->chunk_count, reader->chunk_count == 1 ? "" : "s",
			      reader->whole_bytes);
	for (size_t i = 0; i < JFR_MOST_UNREAD; i++)
		if (reader->settings.unread[i].count)
			writer_printf(&reading->notes, "%" PRIu64 " events of %s are not read\n",
				      reader->settings.unread[i].count,
				      reader->settings.unread[i].name);
	if (!reader->profile && !*others)
		return error_set(reader->error, READING_LACKS_EVENT,
				 "the JFR recording holds no samples of CPU, allocation or locks");
	if (!reader->profile)
		return error_set(reader->error, READING_LACKS_EVENT,
				 "the JFR recording holds no %s; --event picks from %s",
				 asked ?: reading->type, others);
	if (!asked && !reading->type && *others)
		writer_printf(&reading->notes, "this is %s; --event also picks from %s\n",
			      jfr_group_name(&reader->settings, reader->group), others);
	if (*reader->settings.command)
		profile_comment(reader->profile, "command", reader->settings.command);
	reader->profile->info.time_ns = reader->start_ns;
	reader->profile->info.duration_ns = reader->end_ns - reader->start_ns;
	return 0;
}

int jfr_read(FILE *in, struct reading *reading, struct profile **profile, struct error *error)
{
	struct reader reader = { reading, error, .group = GROUPS, .start_ns = INT64_MAX };
	struct writer others = { 0 };
	struct jfr_feed feed = { .in = in };
	struct jfr_load *load;
	int err = 0;

	while (!err && (load = jfr_feed_next(&feed))->is_whole)
		err = read_chunk(&reader, load);
	if (!err && (err = load->err))
		*error = load->error;
	reader.is_cut_short = load->size > 0;
	jfr_feed_close(&feed);
	reading->has_chosen = true;
	list_others(&reader, &others);
	err = err ?: finish(&reader, writer_string(&others));
	writer_close(&others);
	if (err)
		profile_free(reader.profile);
	*profile = err ? NULL : reader.profile;
	return err;
}
