/* automaton.h - regular expressions that never backtrack, so that a match takes time in proportion
 * to the text. The C libraries' can take exponential time, and differ. formats/page/web/pattern.js
 * is the same in JavaScript. Context: thread. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A zeroed one is empty. */
struct automaton {
	struct automaton_step *steps;
	size_t count, capacity;
	uint32_t *lists; /* room for matching */
};

/* Of a POSIX extended expression, with \d, \w, \s, \b and (?:...) but no back-references. Returns
 * NULL, or why it is none. */
const char *automaton_compile(struct automaton *automaton, const char *expression);
bool automaton_matches(struct automaton *automaton, const char *text, bool is_whole);
void automaton_clear(struct automaton *automaton);
