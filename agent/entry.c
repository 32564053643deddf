/* entry.c - the ways in from a JVM and from the public header. */
#include "agent/entry.h"

#include "agent/calls.h"
#include "agent/copies.h"
#include "agent/environment.h"
#include "agent/java_api.h"
#include "agent/lifetime.h"
#include "agent/preload.h"
#include "api/include/sigwalk.h"
#include "consumer/events/sources.h"
#include "jvm/discovery.h"
#include "jvm/jvm.h"
#include "jvm/openj9.h"
#include "platform/os/clock.h"
#include "platform/os/sanitizers.h"
#include "sampler/labels.h"
#include "sampler/spans.h"

#include <errno.h>
#include <jvmti.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define STARTUP_TIMEOUT (15 * SECOND)

int sigwalk_start(const char *options)
{
	struct error error;

	PASS_TO_FIRST_COPY(sigwalk_start, options);
	sanitizers_enter();
	if (lifetime_engine())
		discovery_look();

	int err = calls_report(calls_start_text(options, true, &error), &error);

	sanitizers_leave();
	return err;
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

sigwalk_span sigwalk_span_begin(const char *name, const char *trace_id)
{
	PASS_TO_FIRST_COPY(sigwalk_span_begin, name, trace_id);
	return name ? spans_begin(LABELS_OF_PLATFORM_THREAD, name, trace_id) : 0;
}

void sigwalk_span_end(sigwalk_span span)
{
	void (*first)(sigwalk_span) = IN_FIRST_COPY(sigwalk_span_end);

	if (first)
		first(span);
	else
		spans_end(LABELS_OF_PLATFORM_THREAD, span);
}

/* Other events and walkers take an environment anyway, and with one they begin before main. */
static int connect_at_load(JavaVM *vm, const struct sampling *sampling, struct error *error)
{
	if (!vm)
		return 0;

	bool needs_jvmti = sampling && (sampling->events != EVENT_BIT(EVENT_CPU) ||
					sampling->walker > WALKER_DIRECT);

	if (!jvm_notice((*vm)->DestroyJavaVM) || needs_jvmti)
		return jvm_connect(vm, false, error);
	discovery_await_start((*vm)->DestroyJavaVM);
	return 0;
}

/* It costs the JIT one of its ways to leave compiled code, so only those who ask pay for it. */
static void keep_heap_sampler(JavaVM *vm, unsigned events)
{
	if (vm && events & EVENT_BIT(EVENT_ALLOC) && openj9_is_loaded())
		openj9_keep_heap_sampler(vm);
}

/* The flag may come twice, from JAVA_TOOL_OPTIONS too, and the library may be preloaded as well.
 * `vm` is NULL for -javaagent, whose JVM is running and connected. */
static int start_from_flag(JavaVM *vm, const char *text, struct error *error)
{
	static struct options options;
	static bool has_started;
	bool is_environment_used = has_started || preload_is_active();

	has_started = true;
	keep_heap_sampler(vm, preload_events());
	if (is_environment_used && (!text || !*text))
		return connect_at_load(vm, NULL, error) ?: preload_resume(error);
	if (!is_environment_used && environment_names_library(getenv(JAVA_VARIABLE)))
		environment_hand_down_stderr(false);

	int err = calls_read_options(
		&options, is_environment_used ? NULL : getenv(OPTIONS_VARIABLE), text, error);

	if (!err && vm)
		err = calls_refuse_marks(&options, error);
	options.is_launch = true;
	options.shares_out = environment_shares_flag(text);
	/* Before the network's libraries are loaded, which would compare malloc's address. */
	if (!err && !options.idle)
		sources_prepare(options.sampling.events & EVENT_BIT(EVENT_MALLOC), true);
	if (!err)
		keep_heap_sampler(vm, options.sampling.events | options.allowed.events);
	err = err ?: connect_at_load(vm, options.idle ? NULL : &options.sampling, error);
	err = err ?: preload_resume(error);
	return err ?: calls_start_in_new_jvm(&options, error);
}

JNIEXPORT jint JNICALL Agent_OnLoad(JavaVM *vm, char *text, void *reserved)
{
	struct error error;

	PASS_TO_FIRST_COPY(Agent_OnLoad, vm, text, reserved);
	if (!lifetime_engine())
		return JNI_ENOMEM;
	/* A JVM forks only to call exec. */
	lifetime_follow_forks(false);
	return calls_report_fatal(start_from_flag(vm, text, &error), &error) ? JNI_ERR : JNI_OK;
}

int entry_start_from_jar(JNIEnv *jni, const char *text, struct error *error)
{
	int err = java_api_connect(jni, error);

	if (err)
		return err;
	lifetime_follow_forks(false);
	return start_from_flag(NULL, text, error);
}

/* Before JDK 25, a JVM loads agents while it is still starting and cannot serve them yet. */
static int connect_when_live(JavaVM *vm, struct error *error)
{
	uint64_t deadline = clock_ns(CLOCK_MONOTONIC) + STARTUP_TIMEOUT;
	int err;

	while (!discovery_has_started((*vm)->DestroyJavaVM) && clock_ns(CLOCK_MONOTONIC) < deadline)
		usleep(5000);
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
		err = calls_start_text(text, false, &error);
	calls_report(err, &error);
	if (err == -EINVAL && text && !strchr(text, '='))
		log_line("jcmd drops all from the first = on, unless quoted: '\"out=cpu.pb.gz\"'");
	log_flush(err ? SECOND : 0);
	return err ? JNI_ERR : JNI_OK;
}
