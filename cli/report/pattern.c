#include "cli/report/pattern.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>

static bool could_be_name(const char *text)
{
	for (const unsigned char *at = (const unsigned char *)text; *at; at++)
		if (isalnum(*at) || *at >= 0x80 || *at == ']')
			return true;
	return false;
}

int pattern_init(struct pattern *pattern, const char *text, bool is_whole, struct error *error)
{
	*pattern = (struct pattern){ .text = text, .is_whole = is_whole };
	/* As a regular expression, [unsampled] would match nearly every name. */
	if (text[0] == '[' && strchr(text, ']') == text + strlen(text) - 1)
		return 0;

	const char *flaw = automaton_compile(&pattern->automaton, text);

	pattern->is_regex = !flaw;
	snprintf(pattern->flaw, sizeof(pattern->flaw), "%s", flaw ?: "");
	if (flaw && !could_be_name(text))
		return error_set(error, EINVAL, "'%s' is not a regular expression: %s", text, flaw);
	return 0;
}

bool pattern_matches(struct pattern *pattern, const char *text)
{
	bool whole = pattern->is_whole;
	bool matches =
		(whole ? strcmp(text, pattern->text) == 0 : strstr(text, pattern->text) != NULL) ||
		(pattern->is_regex && automaton_matches(&pattern->automaton, text, whole));

	pattern->has_matched |= matches;
	return matches;
}

void pattern_clear(struct pattern *pattern)
{
	automaton_clear(&pattern->automaton);
	pattern->is_regex = false;
}
