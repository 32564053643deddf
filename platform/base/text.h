/* text.h - keeps other people's bytes valid, and harmless where they are shown. Context: thread. */
#pragma once

#include "platform/base/writer.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>

#define TEXT_BYTE_ORDER_MARK "\xef\xbb\xbf"

/* Copies `size` bytes as UTF-8, with U+FFFD for NUL and for each byte that is not UTF-8. `out`
 * needs room for three times as many. Returns the new size. */
size_t text_repair(char *out, const char *text, size_t size);
/* The same for a string, into memory that the caller frees. NULL when out of memory. */
char *text_repaired_copy(const char *text);

/* Prints UTF-8 on one line, with control characters as \x1b and the like. If `separator` is not
 * NUL, a colon stands for it. */
void text_escape(struct writer *out, const char *text, char separator);
/* The same, for the command's own streams. */
void text_print(FILE *out, const char *text);

/* UTF-8 as a JSON string, which cannot end a script element either. */
void text_put_json(struct writer *out, const char *text);
void text_print_json(FILE *out, const char *text);

/* In any letter case. */
bool text_has_ending(const char *text, const char *ending);
