#include "platform/base/text.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The length of the well-formed sequence that starts the bytes, or 0 (Unicode, table 3-7). The C
 * library's decoders would depend on the host's locale. */
static size_t sequence_length(const uint8_t *at, size_t size)
{
	uint8_t lead = at[0];

	if (lead < 0x80)
		return lead != 0;

	size_t length = lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
	uint8_t low = lead == 0xe0 ? 0xa0 : lead == 0xf0 ? 0x90 : 0x80;
	uint8_t high = lead == 0xed ? 0x9f : lead == 0xf4 ? 0x8f : 0xbf;

	if (lead < 0xc2 || lead > 0xf4 || size < length || at[1] < low || at[1] > high)
		return 0;
	for (size_t i = 2; i < length; i++)
		if ((at[i] & 0xc0) != 0x80)
			return 0;
	return length;
}

size_t text_repair(char *out, const char *text, size_t size)
{
	static const char replacement[] = "\xef\xbf\xbd";
	char *end = out;

	for (size_t at = 0; at < size;) {
		if ((signed char)text[at] > 0) {
			*end++ = text[at++];
			continue;
		}

		size_t length = sequence_length((const uint8_t *)text + at, size - at);

		if (!length) {
			end = mempcpy(end, replacement, sizeof(replacement) - 1);
			at++;
		}
		while (length--)
			*end++ = text[at++];
	}
	return (size_t)(end - out);
}

void text_escape(struct writer *out, const char *text, char separator)
{
	for (const uint8_t *at = (const uint8_t *)text; *at; at++) {
		if (*at < ' ' || *at == 0x7f)
			writer_printf(out, "\\x%02x", *at);
		else if (*at == 0xc2 && at[1] >= 0x80 && at[1] < 0xa0)
			writer_printf(out, "\\u%04x", *++at);
		else
			writer_byte(out, *at == (uint8_t)separator ? ':' : *at);
	}
}

void text_print(FILE *out, const char *text)
{
	struct writer escaped = { 0 };

	text_escape(&escaped, text, '\0');
	fputs(writer_string(&escaped), out);
	writer_close(&escaped);
}

bool text_has_ending(const char *text, const char *ending)
{
	size_t size = strlen(text), ending_size = strlen(ending);

	return size >= ending_size && strcasecmp(text + size - ending_size, ending) == 0;
}

char *text_repaired_copy(const char *text)
{
	char *repaired = calloc(3 * strlen(text) + 1, 1);

	if (repaired)
		text_repair(repaired, text, strlen(text));
	return repaired;
}

void text_put_json(struct writer *out, const char *text)
{
	writer_byte(out, '"');
	for (const unsigned char *at = (const unsigned char *)text; *at; at++)
		if (*at < ' ' || *at == '"' || *at == '\\' || *at == '<')
			writer_printf(out, "\\u%04x", *at);
		else
			writer_byte(out, *at);
	writer_byte(out, '"');
}

/* A file's name may hold any bytes. */
void text_print_json(FILE *out, const char *text)
{
	char *repaired = text_repaired_copy(text);
	struct writer quoted = { 0 };

	text_put_json(&quoted, repaired ?: text);
	fputs(writer_string(&quoted), out);
	writer_close(&quoted);
	free(repaired);
}
