/* entry.c - the ways in from a JVM and from the public header. */
#include "agent/agent.h"
#include "agent/lifetime.h"
#include "agent/preload.h"
#include "include/sigwalk.h"
#include "jvm/jvm.h"
#include "os/clock.h"
#include "os/log.h"
#include "sampler/labels.h"
#include "walker/native/libunwind.h"

#include <errno.h>
#include <jvmti.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define STARTUP_PATIENCE (15 * SECOND)

static int report(int err, const struct error *error)
{
	if (err)
		log_line("%s", error->text);
	return err;
}

int sigwalk_start(const char *options)
{
	struct error error;

	return report(lifetime_start_text(NULL, options, &error), &error);
}

int sigwalk_stop(void)
{
	struct session_result result;
	struct error error;
	int err = agent_stop(&result, &error);

	/* A session that could not write its files has said so itself. */
	if (!bundle_events(&result.bundle))
		report(err, &error);
	bundle_clear(&result.bundle);
	return err;
}

int sigwalk_dump(const char *path)
{
	struct error error;

	return report(agent_save(path ? path : OPTIONS_DEFAULT_OUT, &error), &error);
}

int sigwalk_set_label(const char *key, const char *value)
{
	return labels_set(LABELS_OF_PLATFORM_THREAD, key, value);
}

void sigwalk_clear_labels(void)
{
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
	return lifetime_start_text(is_environment_used ? NULL : getenv(OPTIONS_VARIABLE), text,
				   error);
}

JNIEXPORT jint JNICALL Agent_OnLoad(JavaVM *vm, char *text, void *reserved)
{
	struct error error;
	int err = jvm_connect(vm, false, &error);

	(void)reserved;
	if (!err)
		err = preload_resume(&error);
	if (!err)
		err = start_from_flag(text, &error);
	return report(err, &error) ? JNI_ERR : JNI_OK;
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

	(void)reserved;
	if (text && strcasecmp(text, "stop") == 0)
		return sigwalk_stop() ? JNI_ERR : JNI_OK;

	/* Now, since the files may be copies that are about to be removed. */
	libunwind_open();

	int err = connect_when_live(vm, &error);

	if (!err)
		err = lifetime_start_text(NULL, text, &error);
	report(err, &error);
	if (err == -EINVAL && text && !strchr(text, '='))
		log_line("jcmd drops all from the first = on, unless quoted: '\"out=cpu.pb.gz\"'");
	return err ? JNI_ERR : JNI_OK;
}
