#include "formats/text_lines.h"

#include "platform/base/array.h"
#include "platform/base/text.h"
#include "pprof/model.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define BLANKS " \t"

enum {
	CHUNK = 1 << 16,
	MAX_LINE = 64 << 20,
};

int text_lines_refuse(struct text_lines *lines, const char *expected)
{
	return lines->err =
		       lines->err
			       ?: error_set(lines->error, EINVAL,
					    "line %zu is not %s: the file is truncated or corrupt",
					    lines->number, expected);
}

int text_lines_over_limit(struct text_lines *lines, const char *what, int limit)
{
	return lines->err = lines->err
				    ?: error_set(lines->error, EFBIG,
						 "line %zu is past the limit of %d %s",
						 lines->number, limit, what);
}

int text_lines_check(struct text_lines *lines, int err)
{
	return lines->err = lines->err ?: err ? profile_explain(err, lines->error) : 0;
}

/* Keeps what is unread, and adds to it. The last line gets a newline. False after that. */
static bool refill(struct text_lines *lines)
{
	size_t held = lines->end - lines->start;

	if (held > MAX_LINE)
		return !text_lines_over_limit(lines, "bytes in a line", MAX_LINE);
	if (!array_reserve(lines->buffer, lines->capacity, held + CHUNK))
		return !text_lines_check(lines, -ENOMEM);
	if (lines->start)
		memmove(lines->buffer, lines->buffer + lines->start, held);
	lines->start = 0;
	lines->end = held + fread(lines->buffer + held, 1, CHUNK, lines->in);
	if (ferror(lines->in))
		lines->err = error_from_errno(lines->error, "cannot be read");
	else if (held && lines->end == held)
		lines->buffer[lines->end++] = '\n';
	return !lines->err && lines->end > held;
}

static bool find_newline(struct text_lines *lines)
{
	lines->number++;
	for (size_t searched = 0;;) {
		size_t held = lines->end - lines->start;
		char *newline = held > searched ? memchr(lines->buffer + lines->start + searched,
							 '\n', held - searched)
						: NULL;

		if (newline) {
			lines->line_end = (size_t)(newline + 1 - lines->buffer);
			return true;
		}
		searched = held;
		if (!refill(lines)) {
			lines->line_end = lines->start;
			return false;
		}
	}
}

bool text_lines_next(struct text_lines *lines)
{
	while (!lines->err && (lines->start < lines->line_end || find_newline(lines))) {
		char *text = lines->buffer + lines->start,
		     *end = lines->buffer + lines->line_end - 1;

		/* A carriage return ends a line as well, alone or before a newline. */
		end = memchr(text, '\r', (size_t)(end - text)) ?: end;
		lines->start = (size_t)(end + 1 - lines->buffer);
		while (end > text && (end[-1] == ' ' || end[-1] == '\t'))
			end--;
		*end = '\0';
		lines->indent = (char)(strspn(text, BLANKS) ? *text : '\0');
		text += strspn(text, BLANKS);
		/* Files that were joined have marks further down too. */
		if (strncmp(text, TEXT_BYTE_ORDER_MARK, strlen(TEXT_BYTE_ORDER_MARK)) == 0)
			text += strlen(TEXT_BYTE_ORDER_MARK);
		lines->text = text + strspn(text, BLANKS);
		lines->size = (size_t)(end - lines->text);
		if (lines->size)
			return true;
	}
	lines->text = NULL;
	return false;
}

void text_lines_clear(struct text_lines *lines)
{
	free(lines->buffer);
}

bool text_take(const char **at, const char *word)
{
	const char *start = *at + strspn(*at, BLANKS);

	if (strncmp(start, word, strlen(word)) != 0)
		return false;
	*at = start + strlen(word);
	return true;
}

bool text_take_decimal(const char **at, int64_t *number)
{
	char *end;

	errno = 0;
	*number = strtoll(*at, &end, 10);
	if (end == *at || errno)
		return false;
	*at = end;
	return true;
}

bool text_take_hex(const char **at, uint64_t *number)
{
	char *end;

	if (!isxdigit((unsigned char)(*at)[strspn(*at, BLANKS)]))
		return false;
	errno = 0;
	*number = strtoull(*at, &end, 16);
	*at = errno ? *at : end;
	return !errno;
}
