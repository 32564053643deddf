/* java_command.h - how the java launcher reads its words, for naming a JVM after its program. */
#pragma once

#include "platform/base/array.h"

#include <stdbool.h>
#include <string.h>

/* The options of java whose value is a word of its own, and not the program. */
static inline bool java_option_takes_value(const char *word)
{
	static const char *const options[] = {
		"-cp",
		"-classpath",
		"--class-path",
		"-p",
		"--module-path",
		"--upgrade-module-path",
		"--add-modules",
		"--limit-modules",
		"--add-exports",
		"--add-opens",
		"--add-reads",
		"--patch-module",
		"--enable-native-access",
		"--source",
	};

	for (size_t i = 0; i < ARRAY_COUNT(options); i++)
		if (strcmp(word, options[i]) == 0)
			return true;
	return false;
}

/* For each word after the first, until it is true. `*is_value` begins as false. */
static inline bool java_word_is_program(const char *word, bool *is_value)
{
	bool is_program = !*is_value && !strchr("-@", *word);

	*is_value = !*is_value && java_option_takes_value(word);
	return is_program;
}
