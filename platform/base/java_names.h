/* java_names.h - the JVM's names as people read them. Context: thread.
 *
 * Each function prints UTF-8, as far as its input was valid. */
#pragma once

#include "platform/base/writer.h"

#include <stdbool.h>
#include <stddef.h>

struct byte_slice {
	const char *at;
	size_t size;
};

/* The JVM's modified UTF-8, in which a character may be a pair of surrogates. */
void names_print_text(struct writer *out, struct byte_slice text);
/* The contents of a java.lang.String: Latin-1 or UTF-16. */
void names_print_string(struct writer *out, struct byte_slice bytes, bool utf16);
/* "java/util/Map$Entry" with dots, and without the addresses and serial numbers that set generated
 * classes apart from one run to the next. */
void names_print_class(struct writer *out, struct byte_slice name);
/* Where the address or hash starts that a hidden or anonymous class has after its name, or NULL.
 * HotSpot joins it with '+', and JVMTI with '.' or, before JDK 15, with '/'. */
const char *names_class_address(struct byte_slice name);
/* Takes what differs between runs out of a frame's name from any profiler, in place:
 * Foo$$Lambda$12/0x00007f120c001a00.run becomes Foo$$Lambda.run, and lambda$work$3 lambda$work$. */
void names_make_stable(char *name);
/* The same for a closure of Go, main.work.func2.1, which only its profile tells from a method. */
void names_make_closure_stable(char *name);
/* "[Ljava/lang/String;" as "java.lang.String[]". */
void names_print_signature(struct writer *out, struct byte_slice signature);
/* The source file within its package's folder, as pprof -list wants it. */
void names_print_source(struct writer *out, struct byte_slice class_name, struct byte_slice file);
