/* options.h - one table serves the agent string, SIGWALK_OPTIONS, the command line and --help. */
#pragma once

#include "consumer/consumer.h"

#include <limits.h>

enum {
	OPTIONS_MAX_LABELS = 16
};

struct options_label {
	char key[64], value[256];
};

/* Empty strings and zeroes mean "not given", unless the option has a default. */
struct options {
	struct consumer_config sampling;
	char out[PATH_MAX];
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

	char push[1024];
	char push_auth_file[PATH_MAX];
	char tenant[256];
};
