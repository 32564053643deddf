/* jvm_languages.h - the names that Clojure and Scala give their JVM methods, as the programmer
 * wrote them. Profiles store the JVM's own. Context: thread. */
#pragma once

#include "platform/base/writer.h"

#include <stdbool.h>

enum jvm_language {
	LANGUAGE_OTHER,
	LANGUAGE_CLOJURE,
	LANGUAGE_SCALA,
	LANGUAGE_COUNT,
};

enum jvm_language languages_of_file(const char *source_file);
/* `name` is CLASS.METHOD. One that the language has not mangled is printed as it is. */
void languages_print_name(struct writer *out, enum jvm_language language, const char *name);
