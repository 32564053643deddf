/* text_lines.h - the lines of a text file, however it was saved. Context: thread.
 *
 * Blank lines, byte-order marks, and the spaces and line ends around a line are left out. */
#pragma once

#include "platform/base/error.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

/* Set the first two, and zero the rest. */
struct text_lines {
	FILE *in;
	struct error *error;
	int err; /* the first failure; there are no lines after it */

	char *text; /* the current line, which may be changed; NULL at the end */
	size_t size, number;
	char indent; /* its first space or tab, or NUL */

	char *buffer;
	size_t capacity, start, end, line_end;
};

/* Returns whether there is another. */
bool text_lines_next(struct text_lines *lines);
void text_lines_clear(struct text_lines *lines);

/* These end the reading, unless it has failed already, and return its error. */
int text_lines_refuse(struct text_lines *lines, const char *expected);
int text_lines_over_limit(struct text_lines *lines, const char *what, int limit);
/* Takes an error of profile_add, or zero. */
int text_lines_check(struct text_lines *lines, int err);

/* Each skips spaces, and advances `*at` if what it takes comes next. */
bool text_take(const char **at, const char *word);
bool text_take_decimal(const char **at, int64_t *number);
bool text_take_hex(const char **at, uint64_t *number); /* 0x is optional */

static inline bool text_lines_is_comment(const struct text_lines *lines)
{
	return lines->text[0] == '#' && (lines->size == 1 || lines->text[1] == ' ');
}
