#include "platform/base/jvm_languages.h"

#include "platform/base/text.h"

#include <string.h>

/* Tables of them end with an empty one. */
struct escape {
	const char *mangled, *written;
};

/* The first that fits counts. */
static const struct escape clojure_escapes[] = {
	{ "_QMARK_", "?" },
	{ "_BANG_", "!" },
	{ "_STAR_", "*" },
	{ "_PLUS_", "+" },
	{ "_GT_", ">" },
	{ "_LT_", "<" },
	{ "_EQ_", "=" },
	{ "_SLASH_", "/" },
	{ "_BSLASH_", "\\" },
	{ "_COLON_", ":" },
	{ "_SHARP_", "#" },
	{ "_PERCENT_", "%" },
	{ "_AMPERSAND_", "&" },
	{ "_BAR_", "|" },
	{ "_CARET_", "^" },
	{ "_TILDE_", "~" },
	{ "_CIRCA_", "@" },
	{ "_SINGLEQUOTE_", "'" },
	{ "_DOUBLEQUOTE_", "\"" },
	{ "_LBRACE_", "{" },
	{ "_RBRACE_", "}" },
	{ "_LBRACK_", "[" },
	{ "_RBRACK_", "]" },
	{ "_DOT_", "." },
	{ "_", "-" },
	{ "$", "/" },
	{ 0 },
};

static const struct escape scala_escapes[] = {
	{ "$plus", "+" },    { "$minus", "-" },	  { "$times", "*" }, { "$div", "/" },
	{ "$percent", "%" }, { "$eq", "=" },	  { "$less", "<" },  { "$greater", ">" },
	{ "$bang", "!" },    { "$qmark", "?" },	  { "$amp", "&" },   { "$bar", "|" },
	{ "$up", "^" },	     { "$tilde", "~" },	  { "$colon", ":" }, { "$hash", "#" },
	{ "$at", "@" },	     { "$bslash", "\\" }, { "$u0020", " " }, { 0 },
};

enum jvm_language languages_of_file(const char *source_file)
{
	if (text_has_ending(source_file, ".clj") || text_has_ending(source_file, ".cljc"))
		return LANGUAGE_CLOJURE;
	return text_has_ending(source_file, ".scala") ? LANGUAGE_SCALA : LANGUAGE_OTHER;
}

static const struct escape *escape_at(const struct escape *escape, const char *text)
{
	while (escape->mangled && strncmp(text, escape->mangled, strlen(escape->mangled)) != 0)
		escape++;
	return escape->mangled ? escape : NULL;
}

/* A function is a class, NAMESPACE$NAME, with one of these methods. */
static bool is_clojure_function(const char *name, const char *method)
{
	return method && memchr(name, '$', (size_t)(method - name)) &&
	       (!strcmp(method, ".invoke") || !strcmp(method, ".invokeStatic") ||
		!strcmp(method, ".invokePrim") || !strcmp(method, ".doInvoke"));
}

static void print_clojure(struct writer *out, const char *at, const char *end)
{
	while (at < end) {
		const struct escape *escape = escape_at(clojure_escapes, at);

		if (escape)
			writer_text(out, escape->written);
		else
			writer_byte(out, *at);
		at += escape ? strlen(escape->mangled) : 1;
	}
}

/* A dollar also comes before the plain name of a lambda's method or of an inner class, as in
 * $anonfun$update$1, so an operator must be a whole word. */
static void print_scala(struct writer *out, const char *name)
{
	static const char lambda[] = "$anonfun$";

	for (const char *at = name; *at;) {
		const struct escape *escape = escape_at(scala_escapes, at);
		size_t length = escape ? strlen(escape->mangled) : 1;

		if (strncmp(at, lambda, strlen(lambda)) == 0) {
			writer_text(out, lambda);
			length = strlen(lambda);
		} else if (escape && (*escape->written == ' ' || strchr("$.", at[length]))) {
			writer_text(out, escape->written);
		} else {
			length = 1;
			/* The class of an object ends in a dollar. */
			if (strncmp(at, "$.", 2) != 0)
				writer_byte(out, *at);
		}
		at += length;
	}
}

void languages_print_name(struct writer *out, enum jvm_language language, const char *name)
{
	const char *method = strrchr(name, '.');

	if (language == LANGUAGE_CLOJURE && is_clojure_function(name, method))
		print_clojure(out, name, method);
	else if (language == LANGUAGE_SCALA)
		print_scala(out, name);
	else
		writer_text(out, name);
}
