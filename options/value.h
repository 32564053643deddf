/* value.h - one option's value, from text and back. Context: thread. */
#pragma once

#include "options/table.h"

/* Trims `text` and may cut it up. On failure the options are as they were. */
int value_parse(const struct option_row *row, char *text, struct options *options,
		struct error *error);

/* Writes "name=value,", once for each label. */
void value_print(const struct option_row *row, const struct options *options, FILE *out);

/* Cuts white space from both ends, in place. */
char *value_trim(char *text);
