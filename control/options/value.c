#include "control/options/value.h"

#include "control/options/pattern.h"
#include "control/options/units.h"
#include "platform/base/array.h"
#include "platform/os/clock.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define DIGITS "0123456789"
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define BLANKS " \t\r\n"

char *value_trim(char *text)
{
	size_t length = strlen(text);

	while (length > 0 && strchr(BLANKS, text[length - 1]))
		text[--length] = '\0';
	return text + strspn(text, BLANKS);
}

int value_refuse(const struct option_row *row, const char *text, const char *expected,
		 struct error *error)
{
	return error_set(error, EINVAL, "bad value '%.100s' for %s: expected %s", text, row->name,
			 expected);
}

/* The position of a word among "first|second|third", or -1. */
static int find_choice(const char *choices, const char *word)
{
	for (int index = 0; *choices; index++) {
		size_t length = strcspn(choices, "|");

		if (strlen(word) == length && strncasecmp(choices, word, length) == 0)
			return index;
		choices += length + (choices[length] == '|');
	}
	return -1;
}

static bool parse_count(const char *text, uint64_t *count)
{
	*count = strtoull(text, NULL, 10);
	return *text && !text[strspn(text, DIGITS)];
}

static struct units_text format_number(const struct option_row *row, uint64_t number)
{
	struct units_text plain;

	if (row->kind == OPTION_SIZE)
		return units_format_size(number);
	if (row->kind == OPTION_INTERVAL || row->kind == OPTION_DURATION)
		return units_format_time(number);
	snprintf(plain.text, sizeof(plain.text), "%u", (unsigned)number);
	return plain;
}

static int parse_number(const struct option_row *row, const char *text, void *field,
			struct error *error)
{
	uint64_t number = 0;

	if (row->kind == OPTION_COUNT && !parse_count(text, &number))
		return value_refuse(row, text, "a whole number", error);
	if (row->kind == OPTION_INTERVAL && !units_parse_time(text, 0, &number))
		return value_refuse(row, text, "a time with its unit, such as 10ms or 500us",
				    error);
	if (row->kind == OPTION_DURATION && !units_parse_time(text, SECOND, &number))
		return value_refuse(row, text, "a time, such as 30s, 5m or 24h", error);
	if (row->kind == OPTION_SIZE && !units_parse_size(text, &number))
		return value_refuse(row, text, "a size, such as 512KiB or 2GiB", error);
	if (number < row->least || number > row->most)
		return error_set(error, EINVAL, "bad value '%.100s' for %s: expected %s to %s",
				 text, row->name, format_number(row, row->least).text,
				 format_number(row, row->most).text);
	if (row->size == sizeof(unsigned))
		*(unsigned *)field = (unsigned)number;
	else
		*(uint64_t *)field = number;
	return 0;
}

static int parse_flag(const struct option_row *row, const char *text, bool *flag,
		      struct error *error)
{
	int index = find_choice("false|true|no|yes|off|on|0|1", text);

	if (index < 0)
		return value_refuse(row, text, "true or false", error);
	*flag = index % 2;
	return 0;
}

static int parse_choice(const struct option_row *row, const char *text, unsigned *choice,
			struct error *error)
{
	int index = find_choice(row->value, text);

	if (index < 0)
		return value_refuse(row, text, row->value, error);
	*choice = (unsigned)index;
	return 0;
}

static bool is_tracepoint(const char *name)
{
	size_t group = strspn(name, LETTERS DIGITS "_-");

	return group > 0 && name[group] == ':' && name[group + 1] &&
	       !name[group + 1 + strspn(name + group + 1, LETTERS DIGITS "_")];
}

static int parse_events(const struct option_row *row, char *text, struct sampling *sampling,
			struct error *error)
{
	const char *tracepoint = NULL;
	unsigned chosen = 0;

	while (text) {
		const char *name = value_trim(strsep(&text, "+,"));
		enum event event = event_named(name);

		if (is_tracepoint(name) && strlen(name) < sizeof(sampling->tracepoint)) {
			if (tracepoint)
				return value_refuse(row, name, "one tracepoint at most", error);
			tracepoint = name;
			event = EVENT_TRACEPOINT;
		} else if (event == EVENT_COUNT || event == EVENT_TRACEPOINT) {
			return error_set(
				error, EINVAL,
				"bad value '%.100s' for %s: expected %s or a tracepoint such as "
				"sched:sched_switch, joined by +",
				name, row->name,
				event_list(EVENT_ALL & ~EVENT_BIT(EVENT_TRACEPOINT), ", ", ", ")
					.text);
		}
		chosen |= EVENT_BIT(event);
	}
	sampling->events = chosen;
	snprintf(sampling->tracepoint, sizeof(sampling->tracepoint), "%s", tracepoint ?: "");
	return 0;
}

/* Zero for one that ends or stops programs, reports faults, or belongs to libc or HotSpot. */
static int usable_signal(const char *text)
{
	static const struct {
		const char *name;
		int number;
	} usable[] = { { "PROF", SIGPROF }, { "VTALRM", SIGVTALRM }, { "ALRM", SIGALRM },
		       { "USR1", SIGUSR1 }, { "URG", SIGURG },	     { "POLL", SIGPOLL },
		       { "IO", SIGIO },	    { "PWR", SIGPWR },	     { "STKFLT", SIGSTKFLT } };
	const char *name = strncasecmp(text, "SIG", 3) == 0 ? text + 3 : text;
	uint64_t number = 0, offset = 0;

	if (strncasecmp(name, "RTMIN", 5) == 0 &&
	    (!name[5] || (name[5] == '+' && parse_count(name + 6, &offset) && offset < NSIG)))
		number = SIGRTMIN + offset;
	else if (!parse_count(name, &number))
		number = 0;
	for (size_t i = 0; i < ARRAY_COUNT(usable); i++)
		if (number == (uint64_t)usable[i].number || strcasecmp(name, usable[i].name) == 0)
			return usable[i].number;
	return number >= (uint64_t)SIGRTMIN && number <= (uint64_t)SIGRTMAX ? (int)number : 0;
}

static int parse_signal(const struct option_row *row, const char *text, int *field,
			struct error *error)
{
	int number = usable_signal(text);

	if (!number)
		return value_refuse(
			row, text,
			"SIGPROF, SIGVTALRM, SIGALRM, SIGUSR1, SIGURG, SIGPOLL, SIGPWR, "
			"SIGSTKFLT or SIGRTMIN+N",
			error);
	*field = number;
	return 0;
}

static int copy_text(const char *what, const char *text, char *field, size_t size,
		     struct error *error)
{
	size_t length = strlen(text);

	if (length >= size)
		return error_set(error, ENAMETOOLONG, "%s is too long: the limit is %zu bytes",
				 what, size - 1);
	for (const char *at = text; *at; at++)
		if ((unsigned char)*at < ' ')
			return error_set(error, EINVAL, "%s holds a control character", what);
	memcpy(field, text, length + 1);
	return 0;
}

static int parse_label(const struct option_row *row, char *text, struct options *options,
		       struct error *error)
{
	struct options_label label = { 0 };
	char *separator = strpbrk(text, "=:");
	size_t index = 0;

	if (!separator || !separator[1])
		return value_refuse(row, text, "KEY=VALUE", error);
	*separator = '\0';
	text = value_trim(text);
	if (!strspn(text, LETTERS "_") || text[strspn(text, LETTERS DIGITS "_.")])
		return value_refuse(row, text, "a key of letters, digits, _ and dots", error);

	int err = copy_text("a label's key", text, label.key, sizeof(label.key), error);

	if (!err)
		err = copy_text("a label's value", value_trim(separator + 1), label.value,
				sizeof(label.value), error);
	if (err)
		return err;
	while (index < options->label_count && strcmp(options->labels[index].key, label.key) != 0)
		index++;
	if (index == OPTIONS_MAX_LABELS)
		return error_set(error, E2BIG, "too many labels: the limit is %d",
				 OPTIONS_MAX_LABELS);
	options->labels[index] = label;
	options->label_count += index == options->label_count;
	return 0;
}

static int parse_hosts(const struct option_row *row, char *text, char *field, struct error *error)
{
	struct writer hosts = { 0 };
	int err = 0;

	while (text && !err) {
		char *name = value_trim(strsep(&text, "+,"));

		if (!*name || name[strspn(name, LETTERS DIGITS "._-:[]")])
			err = value_refuse(row, name, "host names or addresses, joined by +",
					   error);
		for (char *at = name; *at; at++)
			*at = *at >= 'A' && *at <= 'Z' ? (char)(*at - 'A' + 'a') : *at;
		writer_printf(&hosts, "%s%s", name, text ? "+" : "");
	}
	err = err ?: copy_text(row->name, writer_string(&hosts), field, row->size, error);
	return writer_close(&hosts) ? error_set(error, ENOMEM, "out of memory") : err;
}

static int parse_methods(const struct option_row *row, char *text, char *field, struct error *error)
{
	struct writer methods = { 0 };
	int err = 0;

	writer_text(&methods, field);
	while (text && !err) {
		const char *name = value_trim(strsep(&text, "+,")), *dot = strrchr(name, '.');

		if (!dot || dot == name || !dot[1] || strpbrk(name, " /;[(<:#"))
			err = value_refuse(row, name, "a method such as com.acme.Orders.place",
					   error);
		else if (!strncmp(name, "java.", 5) || !strncmp(name, "sun.", 4) ||
			 !strncmp(name, "jdk.internal.", 13))
			err = value_refuse(row, name, "a method outside the JDK's core", error);
		writer_printf(&methods, "%s%s", methods.size ? "+" : "", name);
	}
	err = err ?: copy_text(row->name, writer_string(&methods), field, row->size, error);
	return writer_close(&methods) ? error_set(error, ENOMEM, "out of memory") : err;
}

static int parse_switch(const struct option_row *row, const char *text, char *field,
			struct error *error)
{
	bool is_on = false;

	if (parse_flag(row, text, &is_on, error) == 0)
		text = is_on ? "on" : "";
	return copy_text(row->name, text, field, row->size, error);
}

static int parse(const struct option_row *row, char *text, void *target, struct error *error)
{
	void *field = (char *)target + row->offset;

	switch (row->kind) {
	case OPTION_FLAG:
		return parse_flag(row, text, field, error);
	case OPTION_CHOICE:
		return parse_choice(row, text, field, error);
	case OPTION_EVENTS:
		return parse_events(row, text, field, error);
	case OPTION_SIGNAL:
		return parse_signal(row, text, field, error);
	case OPTION_LABEL:
		return parse_label(row, text, target, error);
	case OPTION_HOSTS:
		return parse_hosts(row, text, field, error);
	case OPTION_METHODS:
		return parse_methods(row, text, field, error);
	case OPTION_PATTERN:
		if (pattern_check(text, error))
			return -EINVAL;
		return copy_text(row->name, text, field, row->size, error);
	case OPTION_SWITCH:
		return parse_switch(row, text, field, error);
	case OPTION_TEXT:
	case OPTION_PATH:
		return copy_text(row->name, text, field, row->size, error);
	default:
		return parse_number(row, text, field, error);
	}
}

int value_set(const struct option_row *row, const char *text, void *target, struct error *error)
{
	if (!text && (row->kind == OPTION_FLAG || row->kind == OPTION_SWITCH))
		text = "true";
	if (text && row->kind == OPTION_CUSTOM)
		return row->parse(row, text, target, error);
	if (!text || !text[strspn(text, BLANKS)])
		return error_set(error, EINVAL, "%s needs a value: %s=%s", row->name, row->name,
				 row->value ? row->value : "true");

	char *copy = strdup(text);
	int err = copy ? parse(row, value_trim(copy), target, error)
		       : error_from_errno(error, "cannot read the options");

	free(copy);
	return err;
}

void value_set_defaults(const struct option_row *table, void *target)
{
	struct error unused;
	char text[32];

	for (const struct option_row *row = table; row->name; row++) {
		if (row->initial) {
			snprintf(text, sizeof(text), "%s", row->initial);
			parse(row, text, target, &unused);
		}
	}
}

static void print_escaped(const char *text, struct writer *out)
{
	for (; *text; text++) {
		if (*text == ',' || *text == '\\')
			writer_byte(out, '\\');
		writer_byte(out, *text);
	}
}

static void print_choice(const char *choices, unsigned index, struct writer *out)
{
	while (index--)
		choices += strcspn(choices, "|") + 1;
	writer_put(out, choices, strcspn(choices, "|"));
}

static void print_labels(const struct options *options, struct writer *out)
{
	for (size_t i = 0; i < options->label_count; i++) {
		writer_printf(out, "%s%s=", i ? ",label=" : "", options->labels[i].key);
		print_escaped(options->labels[i].value, out);
	}
}

void value_print(const struct option_row *row, const struct options *options, struct writer *out)
{
	const void *field = (const char *)options + row->offset;

	writer_printf(out, "%s=", row->name);
	switch (row->kind) {
	case OPTION_FLAG:
		writer_text(out, *(const bool *)field ? "true" : "false");
		break;
	case OPTION_CHOICE:
		print_choice(row->value, *(const unsigned *)field, out);
		break;
	case OPTION_EVENTS:
		writer_text(out, sampling_list(field).text);
		break;
	case OPTION_LABEL:
		print_labels(options, out);
		break;
	case OPTION_SWITCH:
		print_escaped(*(const char *)field ? field : "off", out);
		break;
	case OPTION_TEXT:
	case OPTION_PATH:
	case OPTION_PATTERN:
	case OPTION_HOSTS:
	case OPTION_METHODS:
		print_escaped(field, out);
		break;
	default:
		writer_text(out, format_number(row, row->size == sizeof(unsigned)
							    ? *(const unsigned *)field
							    : *(const uint64_t *)field)
					 .text);
	}
	writer_byte(out, ',');
}
