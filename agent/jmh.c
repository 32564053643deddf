/* jmh.c - answers JMH's `-prof async`, which loads the library that it is given and sends commands
 * in async-profiler's words: version; start and stop around the warm-up, and again around the
 * measurement; then one for each file that it wants of the last recording. */
#include "agent/calls.h"
#include "agent/copies.h"
#include "agent/engine/engine.h"
#include "agent/java_api.h"
#include "agent/jmh_views.h"
#include "formats/output.h"
#include "jvm/events.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* JMH sends one command at a time. Only jobs touch this. */
static struct bundle stopped;

static int start(const char *text, struct error *error)
{
	struct options *options = malloc(sizeof(*options));

	if (!options)
		return error_from_errno(error, "cannot read the options");
	/* With no default `out`, so that the warm-up leaves no file. */
	options_init(options);

	int err = options_parse(options, text, error)
			  ?: options_finish(options, error) ?: calls_start(options, false, error);

	free(options);
	return err;
}

static int stop(struct engine *engine, void *unused, struct error *error)
{
	struct recording *recording = engine_find(engine, 0, 0, error);

	(void)unused;
	bundle_clear(&stopped);
	if (!recording)
		return -ENOENT;

	int err = recording_dump(recording, 0, &stopped, error);

	recording_release(recording);
	return engine_stop(engine, error) ?: err;
}

struct view {
	char path[PATH_MAX];
	enum {
		VIEW_FLAME_GRAPH,
		VIEW_REVERSED,
		VIEW_COLLAPSED,
		VIEW_SUMMARY,
	} kind;
	bool threads;
	size_t rows; /* of a summary */
};

static int save(struct engine *engine, void *input, struct error *error)
{
	const struct view *view = input;
	unsigned events = bundle_events(&stopped);
	const struct profile *profile = events ? stopped.profiles[__builtin_ctz(events)] : NULL;
	struct output_style style = { .threads = view->threads };

	(void)engine;
	if (!profile)
		return error_set(error, ENOENT, "no recording has been stopped");
	if (view->kind == VIEW_SUMMARY)
		return jmh_views_save_summary(profile, view->rows, view->path, error);
	if (view->kind == VIEW_REVERSED)
		return jmh_views_save_reversed(profile, view->path, error);
	return output_save_as(profile, view->path,
			      view->kind == VIEW_COLLAPSED ? OUTPUT_FOLDED : OUTPUT_HTML, &style,
			      error);
}

static bool starts_with(const char *text, const char *start)
{
	return strncmp(text, start, strlen(start)) == 0;
}

/* "VIEW,OPTIONS,file=PATH". JMH escapes nothing, and a benchmark's parameters are in the path. */
static int dump(const char *command, struct error *error)
{
	const char *file = strstr(command, ",file="), *threads = strstr(command, ",threads");
	struct view view = { .threads = threads && threads < file };

	if (starts_with(command, "flamegraph,reverse,"))
		view.kind = VIEW_REVERSED;
	else if (starts_with(command, "collapsed,"))
		view.kind = VIEW_COLLAPSED;
	else if (starts_with(command, "flat="))
		view.kind = VIEW_SUMMARY;
	else if (!starts_with(command, "flamegraph,"))
		file = NULL;
	if (!file)
		return error_set(
			error, EINVAL,
			"cannot do '%.100s': use output=text, flamegraph, collapsed or jfr",
			command);
	view.rows = strtoul(command + strlen("flat="), NULL, 10);
	if (snprintf(view.path, sizeof(view.path), "%s", file + strlen(",file=")) >= PATH_MAX)
		return error_set(error, ENAMETOOLONG, "the path is too long");
	return calls_run(save, &view, sizeof(view), error);
}

static int execute(const char *command, struct error *error)
{
	if (starts_with(command, "start,"))
		return start(command, error);
	if (strcmp(command, "stop") == 0)
		return calls_run(stop, NULL, 0, error);
	return strcmp(command, "version") == 0 ? 0 : dump(command, error);
}

JNIEXPORT jstring JNICALL Java_org_openjdk_jmh_profile_AsyncProfiler_00024JavaApi_execute0(
	JNIEnv *jni, jobject api, jstring string)
{
	PASS_TO_FIRST_COPY(Java_org_openjdk_jmh_profile_AsyncProfiler_00024JavaApi_execute0, jni,
			   api, string);

	struct error error = { "out of memory" };
	char *command = java_api_text(jni, string), message[sizeof(error.text) + 16];
	int err = command ? java_api_connect(jni, &error) : -ENOMEM;

	events_settle();
	err = err ?: execute(command, &error);
	events_settle();
	free(command);
	/* Only the answer to `version` is read, and must not begin as async-profiler 1's does. */
	if (!err)
		return (*jni)->NewStringUTF(jni, "sigwalk " SIGWALK_VERSION);

	jclass thrown = (*jni)->ExceptionCheck(jni)
				? NULL
				: (*jni)->FindClass(jni, "java/lang/IllegalArgumentException");

	snprintf(message, sizeof(message), "sigwalk: %s", error.text);
	if (thrown)
		(*jni)->ThrowNew(jni, thrown, message);
	return NULL;
}
