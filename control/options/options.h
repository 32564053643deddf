/* options.h - one table serves the agent string, SIGWALK_OPTIONS, the command line and --help.
 * Context: thread. */
#pragma once

#include "platform/base/error.h"
#include "platform/base/sampling.h"

#include <limits.h>

#define OPTIONS_VARIABLE "SIGWALK_OPTIONS"
#define OPTIONS_PUSH_AUTH_VARIABLE "SIGWALK_PUSH_AUTH"
#define OPTIONS_DEFAULT_OUT "sigwalk-%p.pb.gz"

enum {
	OPTIONS_MAX_LABELS = 16,
	OPTIONS_MAX_TEXT = 64 << 10,
};

enum option_group {
	OPTIONS_OUTPUT = 1 << 0,
	OPTIONS_SAMPLING = 1 << 1,
	OPTIONS_CONTINUOUS = 1 << 2,
	OPTIONS_PROCESS = 1 << 3,
	OPTIONS_LOADING = 1 << 4,
	OPTIONS_INTERNAL = 1 << 5,
	OPTIONS_ALL = (1 << 6) - 1,
};

struct options_label {
	char key[64], value[256];
};

/* Empty strings and zeroes mean "not given", unless the option has a default. */
struct options {
	struct sampling sampling;
	char out[PATH_MAX];
	unsigned format; /* of `out`: one more than an enum output_format, or zero for its ending's
			  */
	uint64_t duration_ns;
	bool threads, idle;

	char dir[PATH_MAX];
	uint64_t every_ns, keep_ns, max_size;
	char service[128];
	struct options_label labels[OPTIONS_MAX_LABELS];
	size_t label_count;

	char listen[256];
	char token_file[PATH_MAX];
	bool no_token;
	char hosts[1024];	 /* in lower case, joined by + */
	struct sampling allowed; /* only its events count */

	char push[1024];
	char push_auth_file[PATH_MAX];
	char tenant[256];
	char otlp[1024]; /* a URL, or "on" */

	char log[PATH_MAX];
	bool has_control;

	/* For sigwalk.jar. */
	char marked_methods[960]; /* joined by + */
	bool marks_requests;

	/* What sigwalk hands down to a program's children. */
	unsigned first_pid; /* the process that `out` is named for */
	char collector[96]; /* where `sigwalk record` takes their samples */
	char tree[96];	    /* where the owner of the continuous outputs does */

	/* Of CLOCK_MONOTONIC, or zero for never: from then on it belongs to its own service. */
	uint64_t own_service_ns;
	bool shares_out; /* with the JVM that started this one */

	bool is_launch; /* an error would keep the program from running */
	uint64_t given; /* a bit for each row of the table */
};

/* Sets the defaults. */
void options_init(struct options *options);

/* `value` is NULL if there was none. A later value replaces an earlier one; labels add up. */
int options_set(struct options *options, const char *name, const char *value, struct error *error);

/* Sets each NAME=VALUE of a list separated by commas or newlines, in our words or in those of
 * synonyms.h. `text` may be NULL. */
int options_parse(struct options *options, const char *text, struct error *error);

/* Call last: checks the options against each other, fills in the defaults that depend on others,
 * and makes paths absolute, since the host may change its directory. */
int options_finish(struct options *options, struct error *error);

/* As options_finish does for each path. `name` is for an error. */
int options_make_absolute(const char *name, bool is_pattern, char path[PATH_MAX],
			  struct error *error);

/* Gives `out` its default, unless the samples have somewhere else to go. Call before finishing. */
void options_default_out(struct options *options);

/* True if they ask for any of dir, listen, push and otlp. */
bool options_are_continuous(const struct options *options);
bool options_use_network(const struct options *options);

/* False in a process that a profiled one started. */
bool options_are_first_process(const struct options *options);

/* Whether they ask for spans that only sigwalk.jar can add. */
bool options_need_jar(const struct options *options);

bool options_given(const struct options *options, const char *name);

/* The given options of some groups as text for options_parse, to be freed; NULL when out of
 * memory. */
char *options_format(const struct options *options, unsigned groups);
