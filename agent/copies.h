/* copies.h - a process may load the library twice, from different paths. Only the first copy has an
 * engine: the others pass their callers on to it, so nothing is counted twice. Context: thread. */
#pragma once

#include <stdbool.h>

/* In the constructor. False if another copy was loaded first. */
bool copies_check_first(void);

extern bool copies_is_later;

/* In a later copy: the first copy's function of that name. */
void *copies_find(const char *name, void *_Atomic *kept);

/* The same for an entry point, or NULL in the first copy. It enters the loader only once. */
#define IN_FIRST_COPY(function)                                                                    \
	({                                                                                         \
		static void *_Atomic kept;                                                         \
		(__typeof__(function) *)(copies_is_later ? copies_find(#function, &kept) : NULL);  \
	})

/* Opens an entry point that returns a value. */
#define PASS_TO_FIRST_COPY(function, ...)                                                          \
	do {                                                                                       \
		__typeof__(function) *first = IN_FIRST_COPY(function);                             \
		if (first)                                                                         \
			return first(__VA_ARGS__);                                                 \
	} while (0)
