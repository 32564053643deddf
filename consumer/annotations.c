#include "consumer/annotations.h"

#include "base/hash.h"
#include "jvm/names.h"

static const char *convert(struct writer *converted, void (*print)(struct writer *, struct span),
			   const char *text)
{
	print(writer_rewind(converted), (struct span){ text, strlen(text) });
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
