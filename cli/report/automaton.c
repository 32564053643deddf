/* Thompson's construction. Jumps are relative, so that steps can be moved and copied. */
#include "cli/report/automaton.h"

#include "platform/base/array.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define NO_MEMORY "out of memory"
#define TOO_LARGE "it is too large"
#define ENDLESS SIZE_MAX

enum {
	MAX_COPIES = 1000, /* of steps, by repetitions */
	MAX_NESTING = 50,
};

struct automaton_step {
	enum {
		STEP_BYTE,
		STEP_FORK, /* goes on, and jumps too */
		STEP_JUMP,
		STEP_ANCHOR,
	} kind;
	int32_t jump; /* or the anchor's letter */
	uint64_t bytes[4];
};

struct compiler {
	struct automaton *automaton;
	const char *at, *flaw;
	size_t copies;
};

static int is_word(int byte)
{
	return isalnum(byte) || byte == '_';
}

static const struct byte_class {
	const char *name;
	char letter; /* of its escape */
	int (*has)(int byte);
} classes[] = {
	{ "[:alnum:]", 0, isalnum },   { "[:alpha:]", 0, isalpha },   { "[:blank:]", 0, isblank },
	{ "[:cntrl:]", 0, iscntrl },   { "[:digit:]", 'd', isdigit }, { "[:graph:]", 0, isgraph },
	{ "[:lower:]", 0, islower },   { "[:print:]", 0, isprint },   { "[:punct:]", 0, ispunct },
	{ "[:space:]", 's', isspace }, { "[:upper:]", 0, isupper },   { "[:xdigit:]", 0, isxdigit },
	{ "\\w", 'w', is_word },
};

static void fail(struct compiler *compiler, const char *flaw)
{
	compiler->flaw = compiler->flaw ?: flaw;
}

static void insert(struct compiler *compiler, size_t at, struct automaton_step step)
{
	struct automaton *automaton = compiler->automaton;

	if (!array_reserve(automaton->steps, automaton->capacity, automaton->count + 1))
		fail(compiler, NO_MEMORY);
	if (compiler->flaw)
		return;
	memmove(&automaton->steps[at + 1], &automaton->steps[at],
		(automaton->count++ - at) * sizeof(step));
	automaton->steps[at] = step;
}

static void append(struct compiler *compiler, struct automaton_step step)
{
	insert(compiler, compiler->automaton->count, step);
}

static struct automaton_step fork_by(ptrdiff_t jump)
{
	return (struct automaton_step){ .kind = STEP_FORK, .jump = (int32_t)jump };
}

static void add_bytes(struct automaton_step *step, unsigned first, unsigned last, int (*has)(int))
{
	for (unsigned byte = first; byte <= last; byte++)
		if (!has || has((int)byte))
			step->bytes[byte / 64] |= UINT64_C(1) << byte % 64;
}

static void invert(struct automaton_step *step)
{
	for (size_t i = 0; i < ARRAY_COUNT(step->bytes); i++)
		step->bytes[i] = ~step->bytes[i];
}

/* Advances past a named class or the escape of one, if that comes next. */
static bool take_class(const char **at, struct automaton_step *step)
{
	for (const struct byte_class *each = classes; each < classes + ARRAY_COUNT(classes);
	     each++) {
		bool is_escape = each->letter && (*at)[0] == '\\' && (*at)[1] == each->letter;

		if (is_escape || strncmp(*at, each->name, strlen(each->name)) == 0) {
			*at += is_escape ? 2 : strlen(each->name);
			add_bytes(step, 0, INT8_MAX, each->has);
			return true;
		}
	}
	return false;
}

/* After the opening one. A closing one that comes first stands for itself. */
static void parse_brackets(struct compiler *compiler, struct automaton_step *step)
{
	bool is_inverse = *compiler->at == '^';
	const char *first = compiler->at + is_inverse, *at = first;

	while (*at && (*at != ']' || at == first)) {
		if (take_class(&at, step))
			continue;

		bool is_range = at[1] == '-' && at[2] && at[2] != ']';
		uint8_t low = (uint8_t)at[0], high = (uint8_t)at[is_range ? 2 : 0];

		if (at[0] == '[' && at[1] == ':')
			fail(compiler, "it has an unknown class");
		if (low > high)
			fail(compiler, "a range runs backwards");
		add_bytes(step, low, high, NULL);
		at += is_range ? 3 : 1;
	}
	if (!*at)
		fail(compiler, "a [ is not closed");
	compiler->at = at + (*at != '\0');
	if (is_inverse)
		invert(step);
}

static void parse_escape(struct compiler *compiler, struct automaton_step *step)
{
	uint8_t letter = (uint8_t)*compiler->at;
	const char lower[] = { '\\', (char)tolower(letter), '\0' }, *escape = lower;

	compiler->at += letter != '\0';
	if (!letter)
		fail(compiler, "it ends in a backslash");
	else if (letter >= '1' && letter <= '9')
		fail(compiler, "it refers back to a group");
	else if (strchr("bB<>`'", letter))
		*step = (struct automaton_step){ .kind = STEP_ANCHOR, .jump = letter };
	else if (!take_class(&escape, step))
		add_bytes(step, letter, letter, NULL);
	else if (isupper(letter))
		invert(step);
}

/* False for an anchor, which cannot be repeated. */
static bool parse_step(struct compiler *compiler)
{
	struct automaton_step step = { .kind = STEP_BYTE };
	uint8_t byte = (uint8_t)*compiler->at++;

	if (byte == '^' || byte == '$')
		step = (struct automaton_step){ .kind = STEP_ANCHOR,
						.jump = byte == '^' ? '`' : '\'' };
	else if (byte == '[')
		parse_brackets(compiler, &step);
	else if (byte == '\\')
		parse_escape(compiler, &step);
	else if (byte == '.')
		invert(&step);
	else
		add_bytes(&step, byte, byte, NULL);
	append(compiler, step);
	return step.kind == STEP_BYTE;
}

static size_t take_count(const char **at, size_t otherwise)
{
	size_t digits = strspn(*at, "0123456789");
	size_t count = digits ? MIN(strtoul(*at, NULL, 10), MAX_COPIES + 1) : otherwise;

	*at += digits;
	return count;
}

static void parse_counts(struct compiler *compiler, size_t *least, size_t *most)
{
	char sign = *compiler->at++;
	const char *at = compiler->at;

	*least = sign == '+';
	*most = sign == '?' ? 1 : ENDLESS;
	if (sign != '{')
		return;
	*most = *least = take_count(&at, 0);
	if (*at == ',') {
		at++;
		*most = take_count(&at, ENDLESS);
	}
	if (*at != '}' || at == compiler->at || *least > *most)
		fail(compiler, "a count in braces is wrong");
	compiler->at = at + (*at == '}');
}

/* Repeats the steps from `start` on. A sign after another counts as a copy, since it moves them. */
static void parse_repetition(struct compiler *compiler, size_t start, bool is_stacked)
{
	struct automaton *automaton = compiler->automaton;
	size_t size = automaton->count - start, least, most;
	bool is_counted = *compiler->at == '{';

	parse_counts(compiler, &least, &most);

	size_t times = most == ENDLESS ? MAX(least, 1) : most;

	compiler->copies += is_counted ? MAX(size, 1) * times : is_stacked;
	if (compiler->copies > MAX_COPIES)
		fail(compiler, TOO_LARGE);
	for (size_t copy = 1; copy < times && !compiler->flaw; copy++) {
		if (copy >= least)
			append(compiler, fork_by((ptrdiff_t)size + 1));
		for (size_t i = 0; i < size && !compiler->flaw; i++)
			append(compiler, automaton->steps[start + i]);
	}
	if (most == ENDLESS)
		append(compiler, fork_by(-(ptrdiff_t)size));
	if (!times)
		automaton->count = start;
	else if (!least)
		insert(compiler, start, fork_by((ptrdiff_t)(automaton->count - start) + 1));
}

static void parse_choices(struct compiler *compiler, size_t depth);

/* NOLINTNEXTLINE(misc-no-recursion): MAX_NESTING bounds the depth. */
static void parse_sequence(struct compiler *compiler, size_t depth)
{
	bool is_repeatable = false, is_stacked = false;
	size_t start = 0;

	for (char next;
	     !compiler->flaw && (next = *compiler->at) && next != '|' && (next != ')' || !depth);) {
		bool is_sign = strchr("*+?{", next);

		start = is_sign ? start : compiler->automaton->count;
		if (is_sign && !is_repeatable) {
			fail(compiler, "a sign has nothing to repeat");
		} else if (is_sign) {
			parse_repetition(compiler, start, is_stacked);
		} else if (next != '(') {
			is_repeatable = parse_step(compiler);
		} else if (depth == MAX_NESTING) {
			fail(compiler, TOO_LARGE);
		} else {
			compiler->at += strncmp(compiler->at, "(?:", 3) == 0 ? 3 : 1;
			parse_choices(compiler, depth + 1);
			if (*compiler->at != ')')
				fail(compiler, "a ( is not closed");
			compiler->at += *compiler->at != '\0';
			is_repeatable = true;
		}
		is_stacked = is_sign;
	}
}

/* Each choice but the last ends in a jump to the end of the next, and so on to the end of all. */
/* NOLINTNEXTLINE(misc-no-recursion) */
static void parse_choices(struct compiler *compiler, size_t depth)
{
	struct automaton *automaton = compiler->automaton;

	for (bool is_first = true, has_more = true; has_more && !compiler->flaw; is_first = false) {
		size_t start = automaton->count;

		parse_sequence(compiler, depth);
		has_more = *compiler->at == '|';
		compiler->at += has_more;
		if (has_more)
			insert(compiler, start, fork_by((ptrdiff_t)(automaton->count - start) + 2));
		if (!is_first && !compiler->flaw)
			automaton->steps[start - 1].jump = (int32_t)(automaton->count - start) + 1;
		if (has_more)
			append(compiler, (struct automaton_step){ .kind = STEP_JUMP });
	}
}

const char *automaton_compile(struct automaton *automaton, const char *expression)
{
	struct compiler compiler = { .automaton = automaton, .at = expression };

	parse_choices(&compiler, 0);
	automaton->lists = calloc(3 * (automaton->count + 1), sizeof(*automaton->lists));
	if (!automaton->lists)
		fail(&compiler, NO_MEMORY);
	if (compiler.flaw)
		automaton_clear(automaton);
	return compiler.flaw;
}

static bool holds_at(int anchor, const uint8_t *text, size_t at)
{
	bool before = at && is_word(text[at - 1]), after = is_word(text[at]);

	switch (anchor) {
	case '`':
		return !at;
	case '\'':
		return !text[at];
	case '<':
		return !before && after;
	case '>':
		return before && !after;
	default:
		return (before != after) == (anchor == 'b');
	}
}

/* The steps that are reached at one place in the text. */
struct reached {
	uint32_t *steps, *places; /* by step: where it is in `steps`, if it is */
	uint32_t count;
};

static void reach(struct reached *reached, uint32_t step)
{
	if (reached->places[step] < reached->count && reached->steps[reached->places[step]] == step)
		return;
	reached->places[step] = reached->count;
	reached->steps[reached->count++] = step;
}

bool automaton_matches(struct automaton *automaton, const char *text, bool is_whole)
{
	const uint8_t *bytes = (const uint8_t *)text;
	size_t size = automaton->count + 1, waiting = 0;
	struct reached reached = { automaton->lists, automaton->lists + size, 0 };
	uint32_t *next = automaton->lists + 2 * size;

	for (size_t at = 0; !at || bytes[at - 1]; at++) {
		reached.count = 0;
		while (waiting)
			reach(&reached, next[--waiting]);
		if (!at || !is_whole)
			reach(&reached, 0);
		for (uint32_t i = 0; i < reached.count; i++) {
			uint32_t index = reached.steps[i];

			if (index == automaton->count && (!is_whole || !bytes[at]))
				return true;
			if (index == automaton->count)
				continue;

			const struct automaton_step *step = &automaton->steps[index];

			if (step->kind == STEP_BYTE &&
			    step->bytes[bytes[at] / 64] >> bytes[at] % 64 & 1)
				next[waiting++] = index + 1;
			if (step->kind == STEP_FORK || step->kind == STEP_JUMP)
				reach(&reached, index + (uint32_t)step->jump);
			if (step->kind == STEP_FORK ||
			    (step->kind == STEP_ANCHOR && holds_at(step->jump, bytes, at)))
				reach(&reached, index + 1);
		}
	}
	return false;
}

void automaton_clear(struct automaton *automaton)
{
	free(automaton->steps);
	free(automaton->lists);
	*automaton = (struct automaton){ 0 };
}
