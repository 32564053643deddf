#include "agent/net/pyroscope.h"

#include "platform/base/text.h"
#include "platform/os/clock.h"
#include "pprof/codec.h"
#include "pprof/model.h"
#include "push.pb-c.h"

#include <endian.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

enum {
	MAX_LABELS = OPTIONS_MAX_LABELS + 4
};

struct labels {
	Push__Label items[MAX_LABELS], *pointers[MAX_LABELS];
	char values[MAX_LABELS][3 * sizeof(struct options_label)];
	size_t count;
};

struct splitter {
	struct profile *whole;
	struct labels labels;
	struct chunk_queue *requests;
	uint32_t first, end; /* the samples of the part being made */
	unsigned parts;
};

int pyroscope_check_labels(const struct options *options, struct error *error)
{
	for (size_t i = 0; i < options->label_count; i++) {
		const char *key = options->labels[i].key;

		if (strncmp(key, "__", 2) == 0)
			return error_set(error, EINVAL, "label: Pyroscope reserves %s", key);
		if (strcmp(key, "service_name") == 0)
			return error_set(error, EINVAL,
					 "label: give service=NAME for service_name");
	}
	return 0;
}

/* The first value given for a name stands. */
static void add_label(struct labels *labels, const char *name, const char *value)
{
	Push__Label *label = &labels->items[labels->count];

	for (size_t i = 0; i < labels->count; i++)
		if (strcmp(labels->items[i].name, name) == 0)
			return;
	push__label__init(label);
	label->name = (char *)name;
	label->value = labels->values[labels->count];
	label->value[text_repair(label->value, value, strlen(value))] = '\0';
	labels->pointers[labels->count++] = label;
}

static void name_series(struct labels *labels, enum event event, const struct options *options)
{
	char host[HOST_NAME_MAX + 1] = "";

	add_label(labels, "__name__", event_table[event].series);
	/* Asks the server not to take differences: the values already are. */
	add_label(labels, "__delta__", "false");
	add_label(labels, "service_name", options->service);
	for (size_t i = 0; i < options->label_count; i++)
		add_label(labels, options->labels[i].key, options->labels[i].value);
	if (gethostname(host, HOST_NAME_MAX) == 0 && *host)
		add_label(labels, "hostname", host);
}

static bool add_request(struct splitter *splitter, struct chunk *pprof)
{
	Push__Profile profile = PUSH__PROFILE__INIT, *profiles = &profile;
	Push__Series series = PUSH__SERIES__INIT, *all_series = &series;
	Push__Request request = PUSH__REQUEST__INIT;

	profile.gzipped_pprof = (ProtobufCBinaryData){ .len = pprof->size, .data = pprof->bytes };
	series.n_labels = splitter->labels.count;
	series.labels = splitter->labels.pointers;
	series.n_profiles = 1;
	series.profiles = &profiles;
	request.n_series = 1;
	request.series = &all_series;

	struct chunk *body = chunk_new(push__request__get_packed_size(&request), pprof->time_ns,
				       pprof->duration_ns);

	if (!body)
		return false;
	push__request__pack(&request, body->bytes);
	chunk_queue_add(splitter->requests, body);
	splitter->parts++;
	return true;
}

static bool has_value(const struct profile *profile, uint32_t sample)
{
	for (size_t type = 0; type < profile->type_count; type++)
		if (profile_values_of(profile, sample)[type])
			return true;
	return false;
}

static bool is_in_part(uint32_t sample, void *context)
{
	const struct splitter *splitter = context;

	return splitter->first <= sample && sample < splitter->end &&
	       has_value(splitter->whole, sample);
}

static struct chunk *encode_part(struct splitter *splitter)
{
	uint32_t in_part = 0;

	while (is_in_part(in_part + 1, splitter))
		in_part++;
	if (in_part == splitter->whole->samples.count)
		return chunk_encode(splitter->whole);

	struct profile *part = profile_copy_part(
		splitter->whole, &(struct profile_part){ .keep = is_in_part, .context = splitter });

	if (!part)
		return NULL;
	/* The server takes profiles of one series and millisecond for replicas, and shows one. */
	part->info.time_ns += splitter->parts * (int64_t)MILLISECOND;

	struct chunk *pprof = chunk_encode(part);

	profile_free(part);
	return pprof;
}

/* gzip ends with this figure. */
static uint32_t uncompressed_size(const struct chunk *pprof)
{
	uint32_t size;

	memcpy(&size, pprof->bytes + pprof->size - sizeof(size), sizeof(size));
	return le32toh(size);
}

static bool split(struct splitter *splitter)
{
	uint32_t end = splitter->whole->samples.count + 1, step = PYROSCOPE_MAX_SAMPLES;
	bool ok = true;

	for (splitter->first = 1; ok && splitter->first < end;) {
		splitter->end = MIN(end, splitter->first + step);

		struct chunk *pprof = encode_part(splitter);
		uint32_t count = splitter->end - splitter->first;

		if (pprof && uncompressed_size(pprof) > PYROSCOPE_MAX_BYTES && count > 1) {
			step = count / 2;
		} else {
			ok = pprof && add_request(splitter, pprof);
			splitter->first = splitter->end;
		}
		free(pprof);
	}
	return ok;
}

/* The server would cut off the leaf, and with it the self time; this cuts off the root. */
static bool shorten_if_deep(struct profile *profile, uint32_t sample)
{
	struct stack_cursor cursor = profile_stack_of(profile, sample);
	uint32_t stack[PYROSCOPE_MAX_DEPTH];
	size_t depth = 0, label_count;

	while (depth < PYROSCOPE_MAX_DEPTH && (stack[depth] = stacks_next(&cursor)))
		depth++;
	if (depth < PYROSCOPE_MAX_DEPTH || !stacks_next(&cursor))
		return true;
	stack[depth - 1] = profile_marker(profile, "[truncated]");

	/* Copies, as adding a sample may move the originals. */
	int64_t values[PROFILE_MAX_TYPES], *old_values = profile_values_of(profile, sample);
	const struct profile_label *old_labels = profile_labels_of(profile, sample, &label_count);
	struct profile_label labels[READ_MAX_LABELS];

	label_count = MIN(label_count, READ_MAX_LABELS);
	for (size_t i = 0; i < label_count; i++)
		labels[i] = old_labels[i];
	memcpy(values, old_values, profile->type_count * sizeof(*values));
	memset(old_values, 0, profile->type_count * sizeof(*values));
	return profile_add(profile, stack, depth, labels, label_count, values) == 0;
}

bool pyroscope_encode(struct profile *whole, enum event event, const struct options *options,
		      struct chunk_queue *requests)
{
	struct splitter splitter = { .whole = whole, .requests = requests };
	bool ok = true;

	if (whole->deepest > PYROSCOPE_MAX_DEPTH)
		for (uint32_t sample = whole->samples.count; ok && sample > 0; sample--)
			ok = shorten_if_deep(whole, sample);
	name_series(&splitter.labels, event, options);
	return ok && split(&splitter);
}
