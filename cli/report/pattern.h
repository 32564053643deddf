/* pattern.h - what a filter looks for: plain text, and a POSIX extended regular expression if it
 * is one. formats/page/web/pattern.js follows the same rules. Context: thread. */
#pragma once

#include "cli/report/automaton.h"
#include "platform/base/error.h"

struct pattern {
	const char *text;
	bool is_whole; /* it must match all of a text */
	bool is_regex, has_matched;
	struct automaton automaton;
	char flaw[128]; /* why it is no regular expression, unless it never looked like one */
};

/* `text` must outlive the pattern. It is refused if it can hardly be a name either. */
int pattern_init(struct pattern *pattern, const char *text, bool is_whole, struct error *error);
bool pattern_matches(struct pattern *pattern, const char *text);
void pattern_clear(struct pattern *pattern);
