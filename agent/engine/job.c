#include "agent/engine/job.h"

#include "platform/os/clock.h"

#include <errno.h>
#include <stdalign.h>
#include <stdlib.h>
#include <string.h>

#define LONGEST_WAIT (60 * SECOND)

struct job {
	struct task task;
	struct engine *engine;
	job_fn *run;
	/* Of the asker and the worker, the second to let go frees it. */
	atomic_uint is_pending, is_let_go;
	int err;
	struct error error;
	alignas(max_align_t) char input[];
};

static void finish(struct job *job)
{
	struct engine *engine = job->engine;

	if (!atomic_exchange(&job->is_let_go, true)) {
		runtime_count_down(&job->is_pending);
	} else {
		if (job->err)
			log_line("%s", job->error.text);
		free(job);
	}
	runtime_count_down(&engine->busy);
}

static void *work(void *argument)
{
	struct job *job = argument;

	job->err = job->run(job->engine, job->input, &job->error);
	finish(job);
	return NULL;
}

static void refuse(struct task *task, int err)
{
	struct job *job = (struct job *)task;

	job->err = error_set(&job->error, -err, "cannot start a thread: %s", strerror(-err));
	finish(job);
}

static int await(struct job *job, uint64_t timeout_ns, struct error *error)
{
	while (!runtime_await(&job->is_pending, timeout_ns, LONGEST_WAIT))
		if (!atomic_exchange(&job->is_let_go, true))
			return error_set(error, EINPROGRESS,
					 "gave up waiting for an output or the loader, so that the "
					 "program can go on");

	int err = job->err;

	*error = job->error;
	free(job);
	return err;
}

int job_run(struct engine *engine, struct job_order order, struct error *error)
{
	struct job *job = malloc(sizeof(*job) + order.size);

	if (!job)
		return error_set(error, ENOMEM, "out of memory");
	*job = (struct job){ .task = { .start = { order.is_brief ? NULL : "sigwalk-job", work,
						  .argument = job },
				       .report = refuse },
			     .engine = engine,
			     .run = order.run,
			     .is_pending = true };
	if (order.size)
		memcpy(job->input, order.input, order.size);
	engine->busy++;
	runtime_submit(&job->task);
	return await(job, order.timeout_ns, error);
}
