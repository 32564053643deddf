#include "formats/jfr/wire.h"

#include "platform/base/java_names.h"

/* Most of a file is frames, so this takes whole words while each half of one ends a number. No
 * number can then reach a ninth byte, whose top bit would say nothing. */
void jfr_skip_numbers(struct jfr_cursor *cursor, size_t count)
{
	while (count > 0 && !cursor->failed) {
		const uint8_t *at = cursor->at;

		for (uint64_t word, ends;
		     count > sizeof(word) && (size_t)(cursor->end - at) >= sizeof(word);
		     at += sizeof(word), count -= jfr_count_ends(ends)) {
			memcpy(&word, at, sizeof(word));
			ends = jfr_ends_in(word);
			if (!(uint32_t)ends || !(ends >> 32))
				break;
		}
		while (at > cursor->at && at[-1] >= 0x80)
			at--;
		cursor->at = at;
		jfr_number(cursor);
		count--;
	}
}

static void read_chars(struct jfr_cursor *cursor, struct writer *out)
{
	struct writer utf16 = { 0 };

	for (size_t left = jfr_count(cursor); left > 0; left--) {
		uint16_t unit = (uint16_t)jfr_number(cursor);

		if (out)
			writer_put(&utf16, (uint8_t[]){ unit & 0xff, unit >> 8 }, sizeof(unit));
	}
	if (utf16.size)
		names_print_string(out, (struct byte_slice){ utf16.bytes, utf16.size }, true);
	if (writer_close(&utf16) && out)
		out->err = utf16.err;
}

enum jfr_string_encoding jfr_string(struct jfr_cursor *cursor, struct writer *out)
{
	enum jfr_string_encoding encoding = jfr_byte(cursor);

	if (encoding == JFR_STRING_CHARS) {
		read_chars(cursor, out);
	} else if (encoding == JFR_STRING_UTF8 || encoding == JFR_STRING_LATIN1) {
		struct byte_slice text = { .size = jfr_count(cursor) };

		text.at = (const char *)cursor->at;
		cursor->at += text.size;
		if (out && encoding == JFR_STRING_UTF8)
			names_print_text(out, text);
		else if (out)
			names_print_string(out, text, false);
	} else if (encoding > JFR_STRING_LATIN1) {
		jfr_fail(cursor);
	}
	return encoding;
}

void jfr_put_number(struct writer *out, uint64_t value)
{
	uint8_t bytes[9];
	size_t size = 0;

	for (; value >= 0x80 && size < sizeof(bytes) - 1; value >>= 7)
		bytes[size++] = (uint8_t)(value | 0x80);
	bytes[size++] = (uint8_t)value;
	writer_put(out, bytes, size);
}

void jfr_put_string(struct writer *out, const char *text)
{
	writer_byte(out, JFR_STRING_UTF8);
	jfr_put_number(out, strlen(text));
	writer_text(out, text);
}

/* The size counts its own bytes. */
void jfr_put_size(struct writer *out, size_t size)
{
	size_t width = jfr_size_width(size);

	for (size += width; width-- > 0; size >>= 7)
		writer_byte(out, (int)(size & 0x7f) | (width ? 0x80 : 0));
}

void jfr_put_listed(struct writer *out, const uint64_t *numbers, size_t count)
{
	for (size_t i = 0; i < count; i++)
		jfr_put_number(out, numbers[i]);
}

void jfr_put_record(struct writer *record, struct writer *out)
{
	jfr_put_size(out, record->size);
	writer_put(out, record->bytes, record->size);
	out->err = out->err ?: record->err;
	writer_rewind(record);
}
