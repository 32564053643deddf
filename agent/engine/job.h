/* job.h - has a thread of ours do what a host thread asked for, so that it uses no descriptor,
 * takes no lock of ours, and can walk away. Context: a host thread. */
#pragma once

#include "agent/engine/engine.h"

typedef int job_fn(struct engine *engine, const void *input, struct error *error);

/* `input` is copied. Returns what `run` does, or -EINPROGRESS once our threads have got nowhere for
 * `timeout_ns`. The job then goes on alone, and logs its own failure. */
int job_run(struct engine *engine, job_fn *run, const void *input, size_t size, uint64_t timeout_ns,
	    struct error *error);
