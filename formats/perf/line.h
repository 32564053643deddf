/* line.h - the two kinds of line that `perf script` prints. Context: any. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Begins what --show-mmap-events and the like add. */
#define PERF_RECORD "PERF_RECORD_"

enum {
	PERF_COMMAND_BYTES = 15 /* at most */
};

struct perf_word {
	const char *at;
	size_t size;
};

/* "COMMAND PID/TID [CPU] SECONDS: PERIOD EVENT: REST", of which -F may leave out any part. */
struct perf_sample_line {
	struct perf_word command;
	bool has_time, is_record;
	double seconds;
	int64_t period;
	char event[128]; /* without its modifiers */
	const char *rest;
};

/* "ADDRESS SYMBOL+OFFSET (FILE)". What perf does not know is empty. */
struct perf_frame_line {
	struct perf_word symbol, file;
	bool is_inlined;
};

bool perf_line_parse_sample(const char *text, struct perf_sample_line *line);
bool perf_line_parse_frame(const char *text, struct perf_frame_line *frame);
