/* arguments.h - the command lines of the commands that read profiles. */
#pragma once

#include "cli/report/diff.h"
#include "cli/report/filter.h"
#include "cli/report/inputs.h"
#include "cli/report/source_files.h"
#include "cli/report/top.h"
#include "control/options/table.h"
#include "formats/output.h"

#include <sys/types.h>

enum report_command {
	REPORT_TOP = 1 << 0,
	REPORT_CONVERT = 1 << 1,
	REPORT_DIFF = 1 << 2,
	REPORT_SPANS = 1 << 3,
	REPORT_PAUSES = 1 << 4,
	REPORT_VIEW = 1 << 5,
};

enum normalization {
	NORMALIZE_TOTAL,
	NORMALIZE_DURATION,
	NORMALIZE_NONE,
	NORMALIZE_TYPICAL,
	NORMALIZE_UNSET,
};

/* What `diff` chooses for one side. */
struct report_side {
	struct filter filter; /* with the rules for both sides too */
	struct moment from, to;
	uint64_t last_ns;
	bool has_own_filter, has_own_slower_than;
};

struct report_arguments {
	enum report_command command;
	char **paths;
	size_t path_count;
	struct input_choice choice; /* its output is -o */
	struct filter filter;
	struct report_side sides[DIFF_SIDES];
	struct top_question top;
	pid_t pid;
	const char *duration;
	struct ranking_style table;
	enum {
		ORDER_SELF,
		ORDER_TOTAL
	} order;
	enum normalization normalization;
	struct gate gate;
	enum output_format format;
	bool to_stdout, threads, keeps_times;
	const char *sources[SOURCE_MAX_ROOTS];
	size_t source_count;
	/* For `view`. */
	unsigned port;
	const char *token_file, *hosts;
	bool opens;

	bool draws_page, keeps_labels; /* the second: every label of the processes */
};

/* Their groups are the bits of enum report_command. */
extern const struct option_row report_rows[];

/* Exits after printing the help, or what is wrong. Clear them afterwards. */
void report_arguments_read(enum report_command command, char **argv,
			   struct report_arguments *arguments);
/* The same in steps, which never exit. The texts must outlive the arguments. */
void report_arguments_begin(enum report_command command, struct report_arguments *arguments);
int report_arguments_set(struct report_arguments *arguments, const char *name, const char *value,
			 struct error *error);
int report_arguments_finish(struct report_arguments *arguments, struct error *error);
void report_arguments_clear(struct report_arguments *arguments);
