#include "control/options/options.h"

#include "control/options/pattern.h"
#include "control/options/synonyms.h"
#include "control/options/value.h"
#include "platform/base/array.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static uint64_t bit_of(const struct option_row *row)
{
	return UINT64_C(1) << (row - option_table);
}

void options_init(struct options *options)
{
	memset(options, 0, sizeof(*options));
	value_set_defaults(option_table, options);
}

bool options_given(const struct options *options, const char *name)
{
	return options->given & bit_of(option_named(option_table, name));
}

static int refuse_unknown(const char *name, struct error *error)
{
	const char *nearest = option_nearest(name);

	if (event_named(name) != EVENT_COUNT)
		return error_set(
			error, EINVAL,
			"unknown option '%s': write event=%s, and join several events with +", name,
			event_name(event_named(name)));
	if (nearest)
		return error_set(error, EINVAL, "unknown option '%.100s': did you mean '%s'?", name,
				 nearest);
	return error_set(error, EINVAL, "unknown option '%.100s': see 'sigwalk help options'",
			 name);
}

int options_set(struct options *options, const char *name, const char *value, struct error *error)
{
	const struct option_row *row = option_named(option_table, name);

	if (!row)
		return refuse_unknown(name, error);

	struct option_row as_set = *row;
	int err = 0;

	/* With a format, the ending is free. */
	if (row->kind == OPTION_PATTERN && options->format && value) {
		as_set.kind = OPTION_PATH;
		err = pattern_check_signs(value, error);
	}
	err = err ?: value_set(&as_set, value, options, error);
	if (!err)
		options->given |= bit_of(row);
	return err;
}

/* Copies one item without its escapes, and returns the text after it. */
static const char *take_item(const char *text, char *item)
{
	for (; *text && *text != ',' && *text != '\n'; text++) {
		if (*text == '\\' && (text[1] == ',' || text[1] == '\\'))
			text++;
		*item++ = *text;
	}
	*item = '\0';
	return *text ? text + 1 : text;
}

/* Either those items that name a format, or the others. */
static int parse_items(struct synonyms *pending, const char *text, char *item, bool are_formats,
		       struct error *error)
{
	int err = 0;

	while (!err && text && *text) {
		char *value = item;

		text = take_item(text, item);

		const char *typed = value_trim(strsep(&value, "="));
		const char *name = typed + strspn(typed, "-");

		if ((*typed || value) && synonyms_names_format(name) == are_formats)
			err = synonyms_set(pending, name, value ? value_trim(value) : NULL, error);
	}
	return err;
}

int options_parse(struct options *options, const char *text, struct error *error)
{
	size_t length = text ? strnlen(text, OPTIONS_MAX_TEXT + 1) : 0;
	struct synonyms pending = { .options = options };

	if (length > OPTIONS_MAX_TEXT)
		return error_set(error, E2BIG, "the options are too long: the limit is %d bytes",
				 OPTIONS_MAX_TEXT);

	char *item = malloc(length + 1);

	if (!item)
		return error_from_errno(error, "cannot read the options");

	int err = parse_items(&pending, text, item, true, error)
			  ?: parse_items(&pending, text, item, false, error)
			  ?: synonyms_finish(&pending, error);

	free(item);
	return err;
}

bool options_are_continuous(const struct options *options)
{
	return *options->dir || options_use_network(options);
}

bool options_use_network(const struct options *options)
{
	return *options->listen || *options->push || *options->otlp;
}

bool options_need_jar(const struct options *options)
{
	return *options->marked_methods ||
	       (options->marks_requests && options_given(options, "spans"));
}

bool options_are_first_process(const struct options *options)
{
	return !options->first_pid || options->first_pid == (unsigned)getpid();
}

void options_default_out(struct options *options)
{
	if (*options->out || options->idle || options_are_continuous(options))
		return;
	memcpy(options->out, OPTIONS_DEFAULT_OUT, sizeof(OPTIONS_DEFAULT_OUT));
	options->given |= bit_of(option_named(option_table, "out"));
}

/* Refuses what would otherwise be ignored in silence. */
static int check_combination(const struct options *options, struct error *error)
{
	static const char *const needs[][2] = {
		{ "token-file", "listen" },   { "no-token", "listen" }, { "hosts", "listen" },
		{ "push-auth-file", "push" }, { "tenant", "push" },
	};
	static const char *const windowed[] = { "every", "keep", "max-size" };

	for (size_t i = 0; i < ARRAY_COUNT(needs); i++)
		if (options_given(options, needs[i][0]) && !options_given(options, needs[i][1]))
			return error_set(error, EINVAL, "%s has no effect without %s", needs[i][0],
					 needs[i][1]);
	for (size_t i = 0; i < ARRAY_COUNT(windowed); i++)
		if (options_given(options, windowed[i]) && !options_are_continuous(options))
			return error_set(error, EINVAL,
					 "%s has no effect without dir, listen or push",
					 windowed[i]);
	if (options->format && (!*options->out || !strcmp(options->out, OPTIONS_DEFAULT_OUT)))
		return error_set(error, EINVAL, "a format needs a file to write: add out=FILE");
	if (options->no_token && *options->token_file)
		return error_set(error, EINVAL, "give token-file or no-token, not both");
	if (options->idle &&
	    (*options->out || options->duration_ns || options_are_continuous(options)))
		return error_set(error, EINVAL,
				 "idle samples nothing, so it goes with none of out, duration, "
				 "dir, listen and push");
	return 0;
}

int options_make_absolute(const char *name, bool is_pattern, char path[PATH_MAX],
			  struct error *error)
{
	char base[PATH_MAX], joined[3 * PATH_MAX], *end = joined;
	/* No shell expands the ~ in out=~/cpu.html. */
	const char *home = strncmp(path, "~/", 2) == 0 ? getenv("HOME") : NULL;

	if (!*path || *path == '/')
		return 0;
	if (home)
		snprintf(base, sizeof(base), "%s", home);
	else if (!getcwd(base, sizeof(base)))
		return error_from_errno(error, "cannot find the directory that %s is in", name);
	for (const char *at = base; *at; at++) {
		if (*at == '%' && is_pattern)
			*end++ = '%';
		*end++ = *at;
	}
	if (end == joined || end[-1] != '/')
		*end++ = '/';
	end = stpcpy(end, home ? path + 2 : path);
	if (end - joined >= PATH_MAX)
		return error_set(error, ENAMETOOLONG, "the full path of %s is too long", name);
	memcpy(path, joined, (size_t)(end - joined) + 1);
	return 0;
}

int options_finish(struct options *options, struct error *error)
{
	int err = check_combination(options, error);

	/* No interval that a user can give is zero. */
	for (enum event event = 0; event < EVENT_COUNT; event++)
		if (event_table[event].follows_interval && !options->sampling.interval[event])
			options->sampling.interval[event] = options->sampling.interval[EVENT_CPU];
	for (const struct option_row *row = option_table; !err && row->name; row++)
		if (row->kind == OPTION_PATH || row->kind == OPTION_PATTERN)
			err = options_make_absolute(row->name, row->kind == OPTION_PATTERN,
						    (char *)options + row->offset, error);
	return err;
}

char *options_format(const struct options *options, unsigned groups)
{
	struct writer out = { 0 };

	for (const struct option_row *row = option_table; row->name; row++)
		if (options->given & bit_of(row) && row->group & groups)
			value_print(row, options, &out);
	out.size -= out.size > 0; /* the last comma */
	writer_string(&out);
	if (out.err)
		writer_close(&out);
	return out.bytes;
}
