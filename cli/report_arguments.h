/* report_arguments.h - the command lines of top, convert and diff. */
#pragma once

#include "cli/report_inputs.h"
#include "report/filter.h"
#include "report/output.h"
#include "report/ranking.h"

enum report_command {
	REPORT_TOP = 1 << 0,
	REPORT_CONVERT = 1 << 1,
	REPORT_DIFF = 1 << 2,
};

enum normalization {
	NORMALIZE_TOTAL,
	NORMALIZE_DURATION,
	NORMALIZE_NONE,
};

struct report_arguments {
	char **paths;
	size_t path_count;
	struct input_choice choice; /* its output is -o */
	struct filter filter;
	struct ranking_style table;
	enum normalization normalization;
	enum output_format format;
	bool has_format, to_stdout, threads, help;
};

/* Clear the filter afterwards, even on failure. */
int report_arguments_parse(enum report_command command, int argc, char **argv,
			   struct report_arguments *arguments, struct error *error);
void report_arguments_print_help(enum report_command command);
