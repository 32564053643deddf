#include "agent/calls.h"

#include "agent/engine/job.h"
#include "agent/engine/unwinder.h"
#include "agent/lifetime.h"
#include "platform/os/clock.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define START_TIMEOUT (2 * SECOND)
#define OUTPUT_TIMEOUT (30 * SECOND)
#define LINE_TIMEOUT (500 * MILLISECOND)
#define HELD_LOADER_TIMEOUT (50 * MILLISECOND)
#define FREE_LOADER_TIMEOUT SECOND

static int call(job_fn *run, const void *input, size_t size, uint64_t timeout_ns,
		struct error *error)
{
	struct engine *engine = lifetime_engine();

	return engine ? job_run(engine, run, input, size, timeout_ns, error)
		      : error_set(error, ENOMEM, "out of memory");
}

static int start_after_unwinder(struct engine *engine, const struct options *options,
				uint64_t loader_timeout_ns, struct error *error)
{
	unsigned id;

	/* Before the wait, so that the channel is never open against the owner's word. */
	if (!options->has_control)
		server_turn_off(engine);
	unwinder_load(loader_timeout_ns);
	return engine_start(engine, options, &id, error);
}

static int start_soon(struct engine *engine, const void *options, struct error *error)
{
	return start_after_unwinder(engine, options, HELD_LOADER_TIMEOUT, error);
}

/* The library's files may be copies that are about to be removed. */
static int start_when_loaded(struct engine *engine, const void *options, struct error *error)
{
	return start_after_unwinder(engine, options, FREE_LOADER_TIMEOUT, error);
}

static int start_at_once(struct engine *engine, const void *options, struct error *error)
{
	return start_after_unwinder(engine, options, 0, error);
}

static int start_by(job_fn *start, const struct options *options, struct error *error)
{
	int err = call(start, options, sizeof(*options), START_TIMEOUT, error);

	if (err == -EINPROGRESS)
		log_line("%s", error->text);
	/* Such as the port that it listens on. */
	log_flush(options_are_first_process(options) ? LINE_TIMEOUT : 0);
	return err == -EINPROGRESS ? 0 : err;
}

int calls_start(const struct options *options, bool may_hold_loader, struct error *error)
{
	return start_by(may_hold_loader ? start_soon : start_when_loaded, options, error);
}

int calls_start_in_new_jvm(const struct options *options, struct error *error)
{
	return start_by(start_at_once, options, error);
}

int calls_read_options(struct options *options, const char *base, const char *text,
		       struct error *error)
{
	options_init(options);

	int err = options_parse(options, base, error) ?: options_parse(options, text, error);

	if (err)
		return err;
	options_default_out(options);
	return options_finish(options, error);
}

int calls_start_text(const char *text, bool may_hold_loader, struct error *error)
{
	struct options *options = malloc(sizeof(*options));

	if (!options)
		return error_from_errno(error, "cannot read the options");

	int err = calls_read_options(options, NULL, text, error)
			  ?: calls_start(options, may_hold_loader, error);

	free(options);
	return err;
}

static int stop(struct engine *engine, const void *unused, struct error *error)
{
	(void)unused;
	return engine_stop(engine, error);
}

int calls_stop(struct error *error)
{
	return call(stop, "", 0, OUTPUT_TIMEOUT, error);
}

static int save(struct engine *engine, const void *pattern, struct error *error)
{
	return engine_save(engine, pattern, error);
}

int calls_save(const char *pattern, struct error *error)
{
	return call(save, pattern, strlen(pattern) + 1, OUTPUT_TIMEOUT, error);
}

int calls_report(int err, const struct error *error)
{
	if (err && lifetime_engine())
		log_line("%s", error->text);
	log_flush(err ? LINE_TIMEOUT : 0);
	return err;
}

int calls_report_fatal(int err, const struct error *error)
{
	if (!err || !lifetime_engine())
		return err;
	/* The program will not run, so its stderr is that of whoever gave the options. */
	log_allow_stderr(NULL);
	log_fatal(error->text);
	log_flush(LINE_TIMEOUT);
	return err;
}
