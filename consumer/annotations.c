#include "consumer/annotations.h"

#include "consumer/consumer.h"
#include "consumer/track.h"
#include "platform/base/hash.h"
#include "platform/base/java_names.h"
#include "platform/os/clock.h"
#include "pprof/spans.h"
#include "sampler/labels.h"
#include "sampler/spans.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

static const char *convert(struct writer *converted,
			   void (*print)(struct writer *, struct byte_slice), const char *text)
{
	print(writer_rewind(converted), (struct byte_slice){ text, strlen(text) });
	return writer_string(converted);
}

static struct named_frame name_class(struct stack_reader *reader, const char *signature)
{
	/* No mark is remembered, so its tag is free. */
	uint64_t key = trace_word(TRACE_MARK, hash_bytes(0, signature, strlen(signature)) | 1);
	struct named_frame frame;

	if (naming_recall(reader->naming, key, &frame))
		return frame;
	frame = naming_class(reader->naming,
			     convert(&reader->text, names_print_signature, signature));
	return naming_remember(reader->naming, key, frame);
}

/* From Java, a character may come as a pair of surrogates. */
static void put_text(struct writer *out, const char *text)
{
	if (strchr(text, 0xed))
		names_print_text(out, (struct byte_slice){ text, strlen(text) });
	else
		writer_text(out, text);
	writer_byte(out, '\0');
}

void annotations_read(struct stack_reader *reader, const struct sample_header *header,
		      struct stack *stack, struct writer *labels)
{
	const char *at = (const char *)(header + 1);
	const char *end = at + header->label_words * sizeof(uint64_t);

	/* What is left after the last is padding. */
	while (end - at >= 2 && (at[0] || at[1])) {
		const char *key = at, *value = labels_next_text(key);

		at = labels_next_text(value);
		if (*key) {
			put_text(labels, key);
			put_text(labels, value);
		} else {
			stack_add_leaf(reader, stack, name_class(reader, value).id);
		}
	}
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

/* What turns the monotonic clock into the system's. Small changes are only the time between the two
 * readings, and would make each sight of a span an entry of its own. */
static uint64_t epoch_of(struct consumer *consumer)
{
	uint64_t epoch_ns = clock_ns(CLOCK_REALTIME) - clock_ns(CLOCK_MONOTONIC);

	if (llabs((int64_t)(epoch_ns - consumer->epoch_ns)) > (int64_t)(100 * MICROSECOND))
		consumer->epoch_ns = epoch_ns;
	return consumer->epoch_ns;
}

static uint32_t add_span(struct consumer *consumer, const struct span_entry *entry,
			 const char *trace_id, uint32_t parent)
{
	struct span_fields fields = { entry->id + consumer->span_salt,
				      (int64_t)((epoch_of(consumer) + entry->start_ns) &
						INT64_MAX) };
	struct writer *out = writer_rewind(&consumer->texts);
	char trace[SPANS_TRACE_SIZE];

	snprintf(trace, sizeof(trace), "%s", trace_id);

	char *traced_span = strchr(trace, SPANS_TRACED_SPAN);

	if (traced_span) {
		*traced_span = '\0';
		fields.id = strtoull(traced_span + 1, NULL, 16) ?: fields.id;
	}
	if (entry->kind == ENTRY_OF_DOUBT)
		fields.id = ~fields.id;
	writer_put(out, &fields, sizeof(fields));
	put_text(out, entry->kind == ENTRY_OF_DOUBT ? SPANS_DOUBT : entry->text);
	put_text(out, trace);
	return out->err ? 0
			: dictionary_add(consumer->naming.dictionary,
					 (struct entry_parts){ ENTRY_SPAN, &parent, 1, out->bytes,
							       out->size });
}

uint32_t annotations_read_spans(struct consumer *consumer, const struct sample_header *header)
{
	if (!header->span_words || !consumer->config.keeps_times)
		return 0;

	const uint64_t *words = sample_spans(header), *end = words + header->span_words;
	const uint64_t *first_ended =
		header->state == SAMPLE_STATE_SPAN_END ? words + header->serial : end;
	uint32_t innermost = 0;

	spans_for_each(entry, words, header->span_words) {
		const char *trace_id = trace_id_of(entry, end);

		if (!trace_id || entry->id & SPANS_ENDED)
			continue;
		innermost = add_span(consumer, entry, trace_id, innermost);
		if ((const uint64_t *)entry >= first_ended)
			sample_log_append(
				&consumer->log,
				&(struct row){ .time_ms = (uint64_t)header->time_ms,
					       .event = header->event,
					       .kind = ROW_SPAN_END,
					       .amount = MAX((int64_t)(*end - entry->start_ns), 0),
					       .span = innermost });
	}
	return innermost;
}
