#include "agent/net/otlp.h"

#include "agent/net/otlp_dictionary.h"
#include "platform/base/array.h"
#include "platform/os/clock.h"
#include "pprof/codec.h"
#include "pprof/gzip.h"

#include <errno.h>
#include <sys/param.h>

/* What sets apart the observations of one sample. These are indices, or zero. */
struct context {
	uint32_t link, span_name, trace_text;
};

struct encoder {
	struct otlp_dictionary dictionary;
	struct profile *profile;
	int64_t start_ns, end_ns;
	size_t count, most; /* samples written: of this type, and of any one */
};

static void emit(Otlp__Profile part, struct writer *out)
{
	part.base.descriptor = &otlp__profile__descriptor;
	pb_write(&part.base, out);
}

/* A span is in the trace of the nearest around it that names one. */
static struct context context_of(struct encoder *encoder, uint32_t sample, uint32_t number)
{
	const struct spans *spans = &encoder->profile->spans;
	const struct marked_span *span = number ? spans_at(spans, number) : NULL, *traced = span;
	struct otlp_dictionary *dictionary = &encoder->dictionary;
	struct context context = { 0 };

	while (traced && !traced->trace_id)
		traced = traced->parent ? spans_at(spans, traced->parent) : NULL;

	const char *trace = traced ? spans_text(spans, traced->trace_id)
				   : profile_label_of(encoder->profile, sample, "trace_id");

	if (trace)
		context.link =
			otlp_link(dictionary, trace,
				  profile_label_of(encoder->profile, sample, "span_id") ?: "",
				  span ? span->id : 0);
	if (span)
		context.span_name = otlp_attribute(dictionary, "sigwalk.span.name",
						   spans_text(spans, span->name));
	if (traced && !context.link)
		context.trace_text = otlp_attribute(dictionary, "sigwalk.span.trace_id", trace);
	return context;
}

/* Ids that became a link are left off: they would make every sample's attributes unique. */
static size_t list_attributes(struct encoder *encoder, uint32_t sample, struct context context,
			      uint32_t attributes[READ_MAX_LABELS + 2])
{
	size_t label_count, count = 0;
	const struct profile_label *labels =
		profile_labels_of(encoder->profile, sample, &label_count);

	for (size_t i = 0; i < MIN(label_count, READ_MAX_LABELS); i++) {
		const char *key = profile_text(encoder->profile, labels[i].key);

		if (strcmp(key, "thread.name") == 0 ||
		    (context.link && (!strcmp(key, "trace_id") || !strcmp(key, "span_id"))))
			continue;
		attributes[count++] = otlp_attribute(
			&encoder->dictionary, strcmp(key, "thread") ? key : "thread.name",
			profile_label_text(encoder->profile, &labels[i]));
	}
	if (context.span_name)
		attributes[count++] = context.span_name;
	if (context.trace_text)
		attributes[count++] = context.trace_text;
	return count;
}

/* Pyroscope refuses a sample with several values, so each time is a sample of its own. */
static void write_observation(struct encoder *encoder, uint32_t id, uint32_t span, uint64_t time_ns,
			      int64_t value, struct writer *out)
{
	if (!value)
		return;

	struct context context = context_of(encoder, id, span);
	uint32_t attributes[READ_MAX_LABELS + 2];
	Otlp__Sample sample = { OTLP_BASE(sample),
				.stack = otlp_stack(&encoder->dictionary, id),
				.n_attributes = list_attributes(encoder, id, context, attributes),
				.attributes = attributes,
				.link = context.link,
				.n_values = 1,
				.values = &value,
				.n_timestamps_unix_nano = time_ns != 0,
				.timestamps_unix_nano = &time_ns };

	emit((Otlp__Profile){ .sample = &sample }, out);
	encoder->count++;
}

/* All samples of a profile must have one shape, so what has no time goes at the start. */
static void write_sample(struct encoder *encoder, uint32_t sample, size_t type, struct writer *out)
{
	const struct times *times = &encoder->profile->times;
	bool is_timed = times->resolution_ms && !profile_type_is_level(encoder->profile, type);
	int64_t rest = profile_values_of(encoder->profile, sample)[type];

	times_for_each(each, times, is_timed ? sample : UINT32_MAX) {
		write_observation(encoder, sample, each->span,
				  (uint64_t)each->time_ms * MILLISECOND,
				  times_weight(times, each)[type], out);
		rest -= times_weight(times, each)[type];
	}
	write_observation(encoder, sample, 0, is_timed ? (uint64_t)encoder->start_ns : 0, rest,
			  out);
}

static Otlp__ValueType value_type(struct profile_type type)
{
	return (Otlp__ValueType){ OTLP_BASE(value_type), .type = type.name, .unit = type.unit };
}

static void write_profile(struct encoder *encoder, enum event event, size_t type,
			  struct writer *out)
{
	struct profile *profile = encoder->profile;
	Otlp__ValueType sample_type = value_type(profile->types[type]);
	Otlp__ValueType period_type = value_type(profile->period_type);
	uint32_t attribute =
		otlp_attribute(&encoder->dictionary, "sigwalk.event", event_name(event));

	/* Pyroscope names a series by its period type, which an earlier event has too. */
	if (event_table[event].is_named_in_comment)
		period_type.type = profile_string(profile, event_table[event].series);
	emit((Otlp__Profile){ .sample_type = &sample_type,
			      .time_unix_nano = (uint64_t)encoder->start_ns,
			      .duration_nano = (uint64_t)(encoder->end_ns - encoder->start_ns),
			      .period_type = &period_type,
			      .period = profile->info.period,
			      .n_attributes = 1,
			      .attributes = &attribute },
	     out);
	encoder->count = 0;
	for (uint32_t sample = 1; sample <= profile->samples.count; sample++)
		write_sample(encoder, sample, type, out);
	encoder->most = MAX(encoder->most, encoder->count);
}

/* A sample may be a moment older than the profile that it was read into. */
static void cover_times(struct encoder *encoder)
{
	const struct times *times = &encoder->profile->times;

	encoder->start_ns = encoder->profile->info.time_ns;
	encoder->end_ns = MAX(profile_end_ns(&encoder->profile->info), encoder->start_ns + 1);
	for (size_t i = 0; i < times->count; i++) {
		int64_t time_ns = times->occurrences[i].time_ms * (int64_t)MILLISECOND;

		encoder->start_ns = MIN(encoder->start_ns, time_ns);
		encoder->end_ns = MAX(encoder->end_ns, time_ns + 1);
	}
}

static ProtobufCBinaryData bytes_of(const struct writer *writer)
{
	return (ProtobufCBinaryData){ writer->size, (uint8_t *)writer->bytes };
}

/* A Profile has one sample type. Tools show the first, so that is the main one. Parca refuses
 * an empty one. Sets the count of samples in the largest. */
static bool write_request(struct profile *profile, enum event event, const struct writer *resource,
			  struct writer *out, size_t *samples)
{
	struct encoder encoder = { .dictionary.profile = profile, .profile = profile };
	struct writer profiles[EVENT_MAX_TYPES] = { 0 }, dictionary = { 0 };
	ProtobufCBinaryData encoded[EVENT_MAX_TYPES];
	size_t count = MIN(profile->type_count, EVENT_MAX_TYPES);
	Otlp__Scope scope = { OTLP_BASE(scope), .name = "sigwalk", .version = SIGWALK_VERSION };
	Otlp__ScopeProfiles scoped = { OTLP_BASE(scope_profiles), .scope = &scope,
				       .profiles = encoded };
	Otlp__ResourceProfiles all = { OTLP_BASE(resource_profiles), .resource = bytes_of(resource),
				       .scope_profiles = &scoped };
	Otlp__Request request = { OTLP_BASE(request), .resource_profiles = &all };

	cover_times(&encoder);
	for (size_t i = 0; i < count; i++) {
		write_profile(&encoder, event, (profile->main_type + i) % count, &profiles[i]);
		if (encoder.count)
			encoded[scoped.n_profiles++] = bytes_of(&profiles[i]);
	}
	*samples = encoder.most;
	otlp_dictionary_write(&encoder.dictionary, &dictionary);
	request.dictionary = bytes_of(&dictionary);
	pb_write(&request.base, out);

	bool whole = !writer_close(&dictionary) && !profile->out_of_memory && !out->err;

	for (size_t i = 0; i < count; i++)
		whole &= !writer_close(&profiles[i]);
	otlp_dictionary_clear(&encoder.dictionary);
	return whole;
}

static bool add_request(const struct writer *body, const struct profile_info *info, bool gzip,
			struct chunk_queue *requests)
{
	struct writer compressed = { 0 }, compressor = gzip ? gzip_open(&compressed) : compressed;

	if (gzip) {
		writer_put(&compressor, body->bytes, body->size);
		body = &compressed;
	}

	struct chunk *chunk = gzip_close(&compressor)
				      ? NULL
				      : chunk_new(body->size, info->time_ns, info->duration_ns);

	if (chunk) {
		memcpy(chunk->bytes, body->bytes, body->size);
		chunk_queue_add(requests, chunk);
	}
	writer_close(&compressed);
	return chunk != NULL;
}

struct range {
	uint32_t first, end;
};

static bool is_in_range(uint32_t sample, void *context)
{
	const struct range *range = context;

	return range->first <= sample && sample < range->end;
}

bool otlp_encode(const struct profile *profile, enum event event, const struct writer *resource,
		 struct otlp_style style, struct chunk_queue *requests)
{
	uint32_t end = profile->samples.count + 1, step = end;
	struct writer body = { 0 };
	bool ok = true;

	for (struct range range = { 1, 1 }; ok && range.first < end;) {
		range.end = MIN(end, range.first + step);

		struct profile *part = profile_copy_part(
			profile, &(struct profile_part){
					 .keep = is_in_range,
					 .context = &range,
					 .without_label = style.has_threads ? NULL : "thread" });
		size_t samples = 0;

		ok = part && write_request(part, event, resource, writer_rewind(&body), &samples);
		profile_free(part);
		if ((body.size > OTLP_MAX_BYTES || samples > OTLP_MAX_SAMPLES) &&
		    range.end - range.first > 1) {
			step = (range.end - range.first) / 2;
		} else {
			ok = ok && body.bytes &&
			     (!samples || add_request(&body, &profile->info, style.gzip, requests));
			range.first = range.end;
		}
	}
	writer_close(&body);
	return ok;
}

bool otlp_is_rejection(const void *answer, size_t size, struct error *why)
{
	Otlp__Response *response = otlp__response__unpack(NULL, size, answer);
	bool rejects = response && response->partial_success &&
		       response->partial_success->rejected_profiles > 0;

	if (rejects)
		error_set(why, EIO, "the server rejected some of it: %.200s",
			  response->partial_success->error_message);
	if (response)
		otlp__response__free_unpacked(response, NULL);
	return rejects;
}

void otlp_explain_failure(long status, const void *answer, size_t size, struct error *why)
{
	Otlp__Status *cause = otlp__status__unpack(NULL, size, answer);

	if (cause && *cause->message)
		error_set(why, EIO, "the server answered %ld: %.200s", status, cause->message);
	if (cause)
		otlp__status__free_unpacked(cause, NULL);
}
