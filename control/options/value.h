/* value.h - one option's value, from text and back. Context: thread. */
#pragma once

#include "control/options/table.h"
#include "platform/base/writer.h"

/* Sets the row's field of `target`, the table's struct. `text` is NULL if the option came alone. On
 * failure nothing has changed. */
int value_set(const struct option_row *row, const char *text, void *target, struct error *error);
void value_set_defaults(const struct option_row *table, void *target);

/* Says that the value is bad, and what was expected. Returns -EINVAL. */
int value_refuse(const struct option_row *row, const char *text, const char *expected,
		 struct error *error);

/* Writes "name=value,", once for each label. */
void value_print(const struct option_row *row, const struct options *options, struct writer *out);

/* Cuts white space from both ends, in place. */
char *value_trim(char *text);
