#include "cli/report/callers.h"

#include "cli/report/pattern.h"
#include "platform/base/text.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum callers_row {
	ROW_MATCHED,
	ROW_CALLERS,
	ROW_CALLEES,
	ROWS,
};

struct finder {
	struct callers *callers;
	uint32_t name_count;
	struct name {
		bool matches;
		uint32_t last_samples[ROWS]; /* so that recursion counts once */
	} * names;
	uint32_t sample;
	int64_t value;
};

static bool matches(const struct finder *finder, uint32_t name)
{
	return name <= finder->name_count && finder->names[name].matches;
}

static bool count(struct finder *finder, enum callers_row row, uint32_t name)
{
	if (name > finder->name_count || finder->names[name].last_samples[row] == finder->sample)
		return true;
	finder->names[name].last_samples[row] = finder->sample;
	return matrix_add(&finder->callers->matrix, row, name, finder->value);
}

/* Calls among the functions that match are left out. */
static bool add_sample(struct finder *finder)
{
	struct callers *callers = finder->callers;
	size_t depth = frames_expand(&callers->frames, finder->sample);
	const uint32_t *stack = callers->frames.stack;
	bool is_whole = depth, has_match = false, seeks_caller = false;

	for (size_t at = 0; is_whole && at < depth; at++) {
		if (matches(finder, stack[at])) {
			is_whole = count(finder, ROW_MATCHED, stack[at]) &&
				   (!at || matches(finder, stack[at - 1]) ||
				    count(finder, ROW_CALLEES, stack[at - 1]));
			has_match = seeks_caller = true;
		} else if (seeks_caller && mine_has(&callers->marks, stack[at])) {
			is_whole = count(finder, ROW_CALLERS, stack[at]);
			seeks_caller = false;
		}
	}
	callers->self += has_match && matches(finder, stack[0]) ? finder->value : 0;
	callers->total += has_match ? finder->value : 0;
	return is_whole;
}

static int mark_matches(struct finder *finder, const char *text, struct error *error)
{
	const struct frames *frames = &finder->callers->frames;
	uint32_t exact = intern_find(&frames->texts, text, strlen(text) + 1);
	struct pattern pattern;

	if (exact) {
		finder->names[exact].matches = true;
		return 0;
	}

	int err = pattern_init(&pattern, text, false, error);

	for (uint32_t name = 1; !err && name <= finder->name_count; name++)
		finder->names[name].matches = pattern_matches(&pattern, frames_text(frames, name));
	pattern_clear(&pattern);
	return err;
}

int callers_find(struct callers *callers, const struct profile *profile, const char *name,
		 struct error *error)
{
	struct finder finder = { .callers = callers };

	if (frames_use(&callers->frames, profile) && mine_mark(&callers->marks, &callers->frames)) {
		finder.name_count = callers->frames.texts.count;
		finder.names = calloc((size_t)finder.name_count + 1, sizeof(*finder.names));
	}
	if (!finder.names)
		return profile_explain(-ENOMEM, error);

	int err = mark_matches(&finder, name, error);

	for (finder.sample = 1; !err && finder.sample <= profile->samples.count; finder.sample++) {
		finder.value = profile_values_of(profile, finder.sample)[profile->main_type];
		if (finder.value && !add_sample(&finder))
			err = profile_explain(-ENOMEM, error);
	}
	free(finder.names);
	matrix_sort(&callers->matrix);
	if (!err && !callers->matrix.count)
		return error_set(error, ENOENT, "no sample has a function that matches '%s'", name);
	return err;
}

static void print_section(const struct callers *callers, const struct columns *columns,
			  enum callers_row row, const char *heading)
{
	size_t count;
	const struct matrix_cell *cells = matrix_row(&callers->matrix, row, &count);

	fputc('\n', columns->out);
	columns_print_heading(columns, "total");
	fprintf(columns->out, " %s\n", heading);
	if (row == ROW_CALLEES && callers->self) {
		columns_print_value(columns, callers->self);
		fputs(" [self]\n", columns->out);
	}
	for (size_t i = 0; i < count && i < columns->style->rows; i++) {
		columns_print_value(columns, cells[i].value);
		fputc(' ', columns->out);
		text_print(columns->out, frames_text(&callers->frames, cells[i].column));
		fputc('\n', columns->out);
	}
	columns_print_rest(columns, count);
}

void callers_print(const struct callers *callers, const struct columns *columns)
{
	static const struct {
		const char *heading, *member;
	} sections[ROWS] = { { "function", "matches" },
			     { "is called by", "callers" },
			     { "calls", "callees" } };

	for (enum callers_row row = 0; row < ROWS; row++) {
		if (columns->style->json) {
			fprintf(columns->out, ",\n \"%s\": ", sections[row].member);
			columns_print_json(columns, &callers->frames, &callers->matrix, row);
		} else {
			print_section(callers, columns, row, sections[row].heading);
		}
	}
}

void callers_clear(struct callers *callers)
{
	mine_clear(&callers->marks);
	frames_clear(&callers->frames);
	matrix_clear(&callers->matrix);
}
