#include "agent/calls.h"

#include "agent/engine/job.h"
#include "agent/engine/unwinder.h"
#include "agent/lifetime.h"
#include "control/options/pattern.h"
#include "control/options/table.h"
#include "platform/os/clock.h"
#include "platform/os/proc.h"
#include "sampler/handler.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define START_TIMEOUT (2 * SECOND)
#define OUTPUT_TIMEOUT (30 * SECOND)
#define LINE_TIMEOUT (500 * MILLISECOND)
#define HELD_LOADER_TIMEOUT (50 * MILLISECOND)
#define FREE_LOADER_TIMEOUT SECOND

static int call(struct job_order order, struct error *error)
{
	struct engine *engine = lifetime_engine();

	return engine ? job_run(engine, order, error) : error_set(error, ENOMEM, "out of memory");
}

/* A host that has called chroot means a path inside that, and our threads have stayed outside. */
static void lead_into_jail(char path[PATH_MAX])
{
	char root[PATH_MAX];
	size_t length = *path == '/' ? proc_read_root(root) : 0;

	if (length <= 1 || length + strlen(path) >= PATH_MAX)
		return;
	memmove(path + length, path, strlen(path) + 1);
	memcpy(path, root, length);
}

static int start_after_unwinder(struct engine *engine, struct options *options,
				uint64_t loader_timeout_ns, struct error *error)
{
	unsigned id;

	/* Before the wait, so that the channel is never open against the owner's word. */
	if (!options->has_control)
		server_turn_off(engine);
	for (const struct option_row *row = option_table; !options->is_launch && row->name; row++)
		if (row->kind == OPTION_PATH || row->kind == OPTION_PATTERN)
			lead_into_jail((char *)options + row->offset);
	unwinder_load(loader_timeout_ns);
	return engine_start(engine, options, &id, error);
}

static int start_soon(struct engine *engine, void *options, struct error *error)
{
	return start_after_unwinder(engine, options, HELD_LOADER_TIMEOUT, error);
}

/* The library's files may be copies that are about to be removed. */
static int start_when_loaded(struct engine *engine, void *options, struct error *error)
{
	return start_after_unwinder(engine, options, FREE_LOADER_TIMEOUT, error);
}

static int start_at_once(struct engine *engine, void *options, struct error *error)
{
	return start_after_unwinder(engine, options, 0, error);
}

static void prepare_on_host_thread(const struct options *options)
{
	const struct sampling *sampling = &options->sampling;

	if (!lifetime_equip(options))
		return;
	unwinder_open_if_alone();
	if (!options->idle && runtime_current->keeper.kind != KEEPER_LIBC)
		handler_install_if_wrapped(sampling->signal);
}

static bool lets_host_run(const struct options *options, int err)
{
	return recording_outlasts(options, err) ||
	       (options->is_launch && (err == -EAGAIN || err == -ENOMEM));
}

static int start_by(job_fn *start, const struct options *options, struct error *error)
{
	bool is_first = options_are_first_process(options);

	prepare_on_host_thread(options);

	int err = call((struct job_order){ start, START_TIMEOUT, options, sizeof(*options),
					   .is_brief = !is_first },
		       error);
	bool runs_on = err == -EINPROGRESS || lets_host_run(options, err);

	if (err == -EINPROGRESS)
		log_line("%s", error->text);
	else if (runs_on)
		log_line("process %d is not profiled: %s", getpid(), error->text);
	/* Such as the port that it listens on. */
	log_flush(is_first ? LINE_TIMEOUT : 0);
	/* What little room there is for tasks is the host's. */
	if (err == -EAGAIN && runs_on)
		lifetime_leave(NULL);
	return runs_on ? 0 : err;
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

int calls_refuse_marks(const struct options *options, struct error *error)
{
	return options_need_jar(options)
		       ? error_set(error, EINVAL,
				   "span and spans change classes: give them to "
				   "-javaagent:sigwalk.jar, or to the sigwalk command")
		       : 0;
}

int calls_start_text(const char *text, bool may_hold_loader, struct error *error)
{
	struct options *options = malloc(sizeof(*options));

	if (!options)
		return error_from_errno(error, "cannot read the options");

	int err = calls_read_options(options, NULL, text, error)
			  ?: calls_refuse_marks(options, error) ?: calls_start(options, may_hold_loader, error);

	free(options);
	return err;
}

static int stop(struct engine *engine, void *unused, struct error *error)
{
	(void)unused;
	return engine_stop(engine, error);
}

int calls_stop(struct error *error)
{
	return call((struct job_order){ stop, .timeout_ns = OUTPUT_TIMEOUT }, error);
}

int calls_run(int (*job)(struct engine *, void *, struct error *), const void *input, size_t size,
	      struct error *error)
{
	return call((struct job_order){ job, OUTPUT_TIMEOUT, input, .size = size }, error);
}

static int save(struct engine *engine, void *pattern, struct error *error)
{
	lead_into_jail(pattern);
	return engine_save(engine, pattern, error);
}

int calls_save(const char *pattern, struct error *error)
{
	char *path = strlen(pattern) < PATH_MAX ? calloc(1, PATH_MAX) : NULL;

	if (!path)
		return error_set(error, ENAMETOOLONG, "the path is too long");
	stpcpy(path, pattern);

	int err = pattern_check(pattern, error)
			  ?: options_make_absolute("the file", true, path, error)
			  ?: call((struct job_order){ save, OUTPUT_TIMEOUT, path, .size = PATH_MAX }, error);

	free(path);
	return err;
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
