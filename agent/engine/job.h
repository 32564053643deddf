/* job.h - has a thread of ours do what a host thread asked for, so that it uses no descriptor,
 * takes no lock of ours, and can walk away. Context: a host thread. */
#pragma once

#include "agent/engine/engine.h"

typedef int job_fn(struct engine *engine, void *input, struct error *error);

struct job_order {
	job_fn *run;
	uint64_t timeout_ns;
	const void *input; /* is copied */
	size_t size;
	bool is_brief; /* it opens no output, so the base thread does it itself */
};

/* Returns what `run` does, or -EINPROGRESS once our threads have got nowhere for the timeout. The
 * job then goes on alone, and logs its own failure. */
int job_run(struct engine *engine, struct job_order order, struct error *error);
