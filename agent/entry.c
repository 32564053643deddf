/* entry.c - the ways in from a JVM and from the public header. */
#include "agent/calls.h"
#include "agent/copies.h"
#include "agent/environment.h"
#include "agent/lifetime.h"
#include "agent/preload.h"
#include "include/sigwalk.h"
#include "jvm/jvm.h"
#include "os/clock.h"
#include "sampler/labels.h"

#include <errno.h>
#include <jvmti.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define STARTUP_PATIENCE (15 * SECOND)

int sigwalk_start(const char *options)
{
	struct error error;

	PASS_TO_FIRST_COPY(sigwalk_start, options);
	return calls_report(calls_start_text(NULL, options, true, &error), &error);
}

int sigwalk_stop(void)
{
	struct error error;

	PASS_TO_FIRST_COPY(sigwalk_stop);
	return calls_report(calls_stop(&error), &error);
}

int sigwalk_dump(const char *path)
{
	struct error error;

	PASS_TO_FIRST_COPY(sigwalk_dump, path);
	return calls_report(calls_save(path ? path : OPTIONS_DEFAULT_OUT, &error), &error);
}

int sigwalk_set_label(const char *key, const char *value)
{
	PASS_TO_FIRST_COPY(sigwalk_set_label, key, value);
	return labels_set(LABELS_OF_PLATFORM_THREAD, key, value);
}

void sigwalk_clear_labels(void)
{
	void (*first)(void) = IN_FIRST_COPY(sigwalk_clear_labels);

	if (first)
		first();
	else
		labels_clear(LABELS_OF_PLATFORM_THREAD);
}

/* The flag may come twice, from JAVA_TOOL_OPTIONS too, and the library may be preloaded as well. */
static int start_from_flag(const char *text, struct error *error)
{
	static bool has_started;
	bool is_environment_used = has_started || preload_is_active();

	has_started = true;
	if (is_environment_used && (!text || !*text))
		return 0;
	if (!is_environment_used && environment_names_library(getenv(JAVA_VARIABLE)))
		environment_hand_down_stderr(false);
	return calls_start_text(is_environment_used ? NULL : getenv(OPTIONS_VARIABLE), text, false,
				error);
}

JNIEXPORT jint JNICALL Agent_OnLoad(JavaVM *vm, char *text, void *reserved)
{
	struct error error;

	PASS_TO_FIRST_COPY(Agent_OnLoad, vm, text, reserved);
	lifetime_engine();

	int err = jvm_connect(vm, false, &error);

	if (!err)
		err = preload_resume(&error);
	if (!err)
		err = start_from_flag(text, &error);
	return calls_report_fatal(err, &error) ? JNI_ERR : JNI_OK;
}

/* Before JDK 25, a JVM loads agents while it is still starting and cannot serve them yet. */
static int connect_when_live(JavaVM *vm, struct error *error)
{
	uint64_t deadline = clock_ns(CLOCK_MONOTONIC) + STARTUP_PATIENCE;
	int err;

	while ((err = jvm_connect(vm, true, error)) == -ENOTSUP &&
	       clock_ns(CLOCK_MONOTONIC) < deadline)
		usleep(5000);
	return err;
}

JNIEXPORT jint JNICALL Agent_OnAttach(JavaVM *vm, char *text, void *reserved)
{
	struct error error;

	PASS_TO_FIRST_COPY(Agent_OnAttach, vm, text, reserved);
	if (text && strcasecmp(text, "stop") == 0)
		return sigwalk_stop() ? JNI_ERR : JNI_OK;
	lifetime_engine();

	int err = connect_when_live(vm, &error);

	if (!err)
		err = calls_start_text(NULL, text, false, &error);
	calls_report(err, &error);
	if (err == -EINVAL && text && !strchr(text, '='))
		log_line("jcmd drops all from the first = on, unless quoted: '\"out=cpu.pb.gz\"'");
	log_flush(err ? SECOND : 0);
	return err ? JNI_ERR : JNI_OK;
}
