#include "cli/report/pattern.h"

#include "platform/base/array.h"
#include "platform/base/writer.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/param.h>

/* regcomp copies what is repeated, and recurses into groups. pattern.js has the same limits.
 */
enum {
	MAX_COPIES = 1000, /* of characters, escapes and brackets */
	MAX_NESTING = 50,
};

/* What people know from Java and JavaScript, and POSIX lacks. */
static const struct shorthand {
	const char *text, *outside, *inside; /* brackets; NULL: it stays */
} shorthands[] = {
	{ "\\d", "[0-9]", "[:digit:]" }, { "\\D", "[^0-9]", NULL }, { "\\w", NULL, "[:alnum:]_" },
	{ "\\s", NULL, "[:space:]" },	 { "(?:", "(", NULL },
};

/* Returns how much of the text it replaced. */
static size_t put_shorthand(const char *at, bool in_brackets, struct writer *out)
{
	for (size_t i = 0; i < ARRAY_COUNT(shorthands); i++) {
		const char *posix = in_brackets ? shorthands[i].inside : shorthands[i].outside;
		size_t size = strlen(shorthands[i].text);

		if (posix && strncmp(at, shorthands[i].text, size) == 0) {
			writer_text(out, posix);
			return size;
		}
	}
	return 0;
}

/* Of the next escape, opening of brackets, named class or character. */
static size_t token_size(const char *at, bool in_brackets)
{
	if (in_brackets) {
		const char *end = strncmp(at, "[:", 2) == 0 ? strstr(at + 2, ":]") : NULL;

		return end ? (size_t)(end + 2 - at) : 1;
	}
	if (*at != '[')
		return *at == '\\' && at[1] ? 2 : 1;

	size_t size = 1 + (at[1] == '^');

	return size + (at[size] == ']');
}

static void spell_as_posix(const char *at, struct writer *out)
{
	for (bool in_brackets = false; *at;) {
		size_t size = put_shorthand(at, in_brackets, out);

		if (!size) {
			size = token_size(at, in_brackets);
			writer_put(out, at, size);
			in_brackets = in_brackets ? *at != ']' : *at == '[';
		}
		at += size;
	}
}

/* Of the next escape, character or whole of a pair of brackets. */
static size_t atom_size(const char *at)
{
	size_t size = token_size(at, false);

	while (*at == '[' && at[size] && at[size] != ']')
		size += token_size(at + size, true);
	return size + (*at == '[' && at[size]);
}

/* How many copies of the atom before it a token asks for. */
static size_t copies_for(const char *token, size_t size)
{
	if (*token != '{')
		return *token == '+';

	const char *comma = memchr(token, ',', size);

	return MIN(MAX(strtoul(token + 1, NULL, 10), comma ? strtoul(comma + 1, NULL, 10) : 0),
		   MAX_COPIES + 1);
}

static bool is_too_large(const char *at)
{
	size_t starts[MAX_NESTING], depth = 0, atoms = 0, last = 0, copies = 0;

	for (size_t size; *at && copies <= MAX_COPIES; at += size) {
		size = *at == '{' ? strcspn(at, "}") + (strchr(at, '}') != NULL) : atom_size(at);
		if (strchr("*?+{", *at)) {
			size_t added = MAX(atoms - last, 1) * copies_for(at, size);

			copies += added;
			atoms += added;
		} else if (*at == '(') {
			if (depth == MAX_NESTING)
				return true;
			starts[depth++] = atoms;
		} else {
			last = *at == ')' && depth ? starts[--depth] : atoms++;
		}
	}
	return copies > MAX_COPIES;
}

static bool could_be_name(const char *text)
{
	for (const unsigned char *at = (const unsigned char *)text; *at; at++)
		if (isalnum(*at) || *at >= 0x80 || *at == ']')
			return true;
	return false;
}

int pattern_init(struct pattern *pattern, const char *text, bool is_whole, struct error *error)
{
	struct writer posix = { 0 };

	*pattern = (struct pattern){ .text = text, .is_whole = is_whole };
	/* As a regular expression, [unsampled] would match nearly every name. */
	if (text[0] == '[' && strchr(text, ']') == text + strlen(text) - 1)
		return 0;
	spell_as_posix(text, &posix);

	bool is_large = is_too_large(writer_string(&posix));
	int status = is_large ? REG_ESIZE
			      : regcomp(&pattern->regex, writer_string(&posix), REG_EXTENDED);

	pattern->is_regex = status == 0;
	if (writer_close(&posix) != 0) {
		pattern_clear(pattern);
		return error_set(error, ENOMEM, "out of memory");
	}
	if (status)
		regerror(status, &pattern->regex, pattern->flaw, sizeof(pattern->flaw));
	if (status && !could_be_name(text))
		return error_set(error, EINVAL, "'%s' is not a regular expression: %s", text,
				 pattern->flaw);
	return 0;
}

bool pattern_matches(struct pattern *pattern, const char *text)
{
	bool whole = pattern->is_whole;
	regmatch_t match;
	bool matches =
		(whole ? strcmp(text, pattern->text) == 0 : strstr(text, pattern->text) != NULL) ||
		(pattern->is_regex && regexec(&pattern->regex, text, whole, &match, 0) == 0 &&
		 (!whole || (match.rm_so == 0 && !text[match.rm_eo])));

	pattern->has_matched |= matches;
	return matches;
}

void pattern_clear(struct pattern *pattern)
{
	if (pattern->is_regex)
		regfree(&pattern->regex);
	pattern->is_regex = false;
}
