/* file.h - the sink that keeps a whole recording, and writes it to `out` if that was given. */
#pragma once

#include "agent/sinks/sink.h"

extern const struct sink_kind file_sink;

struct file_result {
	int err;
	struct error error;
	char files[1024]; /* those that it wrote, for people to read */
};

/* Once the sink is done. */
static inline const struct file_result *file_result_of(const struct sink *sink)
{
	static const struct file_result of_one_that_never_ran;

	return sink->state ?: &of_one_that_never_ran;
}
