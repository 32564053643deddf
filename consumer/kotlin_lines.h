/* kotlin_lines.h - Kotlin numbers the code of an inline function with lines past the end of the
 * file that it is inlined in. The class's source map (JSR 45) tells which line called it. HotSpot
 * keeps that only if an agent asks it to while the VM starts.
 * Context: the consumer. */
#pragma once

#include "walker/hotspot/method.h"

/* The lines of the calls in the source map of a method's class, to be freed. NULL if it has none.
 */
char *kotlin_lines_read(const struct method_print *print);
/* The line of the call that `line` was inlined for, or else `line` itself. */
int kotlin_lines_call_of(const char *calls, int line);
