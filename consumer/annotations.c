#include "consumer/annotations.h"

#include "platform/base/hash.h"
#include "platform/base/java_names.h"
#include "platform/os/clock.h"
#include "pprof/model.h"
#include "sampler/spans.h"

#include <stdio.h>
#include <sys/param.h>

static const char *convert(struct writer *converted,
			   void (*print)(struct writer *, struct byte_slice), const char *text)
{
	print(writer_rewind(converted), (struct byte_slice){ text, strlen(text) });
	return writer_string(converted);
}

static uint32_t place_class(struct writer *converted, struct slice *slice, const char *signature)
{
	/* No mark is remembered, so its tag is free. */
	uint64_t key = trace_word(TRACE_MARK, hash_bytes(0, signature, strlen(signature)) | 1);
	struct placed placed;

	if (slice_recall(slice, key, &placed))
		return placed.location;

	const char *name = convert(converted, names_print_signature, signature);
	struct profile_line line = { .function = profile_function(slice->profile, name, "", "") };

	placed = (struct placed){ profile_location(slice->profile, 0, 0, &line, 1), 1 };
	return slice_remember(slice, key, placed).location;
}

/* From Java, a character may come as a pair of surrogates. */
static const char *as_utf8(struct writer *converted, const char *text)
{
	return strchr(text, 0xed) ? convert(converted, names_print_text, text) : text;
}

size_t annotations_read(struct stack_reader *reader, struct slice *slice,
			const struct sample_header *header, struct stack *stack,
			struct profile_label *labels)
{
	const char *at = (const char *)(header + 1);
	const char *end = at + header->label_words * sizeof(uint64_t);
	size_t count = 0;

	/* What is left after the last is padding. */
	while (end - at >= 2 && (at[0] || at[1])) {
		const char *key = at, *value = labels_next_text(key);

		at = labels_next_text(value);
		if (*key) {
			labels[count].key =
				profile_label_string(slice->profile, as_utf8(&reader->text, key));
			labels[count++].value =
				profile_label_string(slice->profile, as_utf8(&reader->text, value));
		} else {
			stack_add_leaf(reader, stack, place_class(&reader->text, slice, value));
		}
	}
	return count;
}

/* NULL if the entry is garbled. */
static const char *trace_id_of(const struct span_entry *entry, const uint64_t *end_of_spans)
{
	const char *end = (const char *)MIN((const uint64_t *)entry + entry->words, end_of_spans);
	const char *name_end =
		end > entry->text ? memchr(entry->text, '\0', (size_t)(end - entry->text)) : NULL;

	return name_end && memchr(name_end + 1, '\0', (size_t)(end - name_end - 1)) ? name_end + 1
										    : NULL;
}

static uint32_t add_span(struct stack_reader *reader, struct slice *slice, struct marked_span span,
			 const char *name, const char *trace_id)
{
	char copy[SPANS_NAME_SIZE];

	snprintf(copy, sizeof(copy), "%s", as_utf8(&reader->text, name));
	return spans_add(&slice->profile->spans, span, copy, as_utf8(&reader->text, trace_id));
}

uint32_t annotations_read_spans(struct stack_reader *reader, struct slice *slice,
				const struct sample_header *header)
{
	if (!header->span_words || !slice->profile->times.resolution_ms)
		return 0;

	const uint64_t *words = sample_spans(header), *end = words + header->span_words;
	const uint64_t *first_ended =
		header->state == SAMPLE_STATE_SPAN_END ? words + header->serial : end;
	uint64_t epoch_ns = clock_ns(CLOCK_REALTIME) - clock_ns(CLOCK_MONOTONIC);
	uint32_t innermost = 0;

	spans_tidy(slice->profile);
	spans_for_each(entry, words, header->span_words) {
		const char *trace_id = trace_id_of(entry, end);
		bool has_ended = (const uint64_t *)entry >= first_ended;

		if (!trace_id || entry->id & SPANS_ENDED)
			continue;

		struct marked_span span = {
			.id = entry->id + slice->span_salt,
			.start_ns = (int64_t)((epoch_ns + entry->start_ns) & INT64_MAX),
			.parent = innermost,
			.state = has_ended ? SPAN_ENDED : SPAN_OPEN,
		};
		int64_t duration_ns =
			has_ended ? (int64_t)(*end - entry->start_ns)
				  : header->time_ms * (int64_t)MILLISECOND - span.start_ns;

		span.duration_ns = MAX(duration_ns, 0);
		innermost = add_span(reader, slice, span, entry->text, trace_id);
	}
	return innermost;
}
