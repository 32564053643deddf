#include "agent/engine/job.h"

#include "platform/os/clock.h"

#include <errno.h>
#include <stdalign.h>
#include <stdlib.h>
#include <string.h>

#define LONGEST_WAIT (60 * SECOND)

struct job {
	struct engine *engine;
	job_fn *run;
	/* Of the asker and the worker, the second to let go frees it. */
	atomic_uint is_pending, is_let_go;
	int err;
	struct error error;
	alignas(max_align_t) char input[];
};

static void *work(void *argument)
{
	struct job *job = argument;
	struct engine *engine = job->engine;

	job->err = job->run(engine, job->input, &job->error);
	if (!atomic_exchange(&job->is_let_go, true)) {
		job->is_pending = false;
	} else {
		if (job->err)
			log_line("%s", job->error.text);
		free(job);
	}
	engine->busy--;
	return NULL;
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

int job_run(struct engine *engine, job_fn *run, const void *input, size_t size, uint64_t timeout_ns,
	    struct error *error)
{
	struct job *job = malloc(sizeof(*job) + size);
	int cancellation;

	if (!job)
		return error_set(error, ENOMEM, "out of memory");
	*job = (struct job){ engine, run, .is_pending = true };
	memcpy(job->input, input, size);
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellation);
	engine->busy++;

	int err = runtime_spawn("sigwalk-job", work, job);

	if (err) {
		engine->busy--;
		free(job);
		error_set(error, -err, "cannot start a thread: %s", strerror(-err));
	} else {
		err = await(job, timeout_ns, error);
	}
	pthread_setcancelstate(cancellation, NULL);
	return err;
}
