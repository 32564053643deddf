#include "agent/preload.h"

#include "agent/calls.h"
#include "agent/copies.h"
#include "agent/environment.h"
#include "agent/hooks/hooks.h"
#include "agent/launcher.h"
#include "agent/lifetime.h"
#include "agent/sinks/identity.h"
#include "consumer/events/sources.h"
#include "control/lineage.h"
#include "jvm/discovery.h"
#include "jvm/events.h"
#include "platform/os/libc.h"
#include "platform/os/sanitizers.h"
#include "sampler/handler.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

/* A program that a profiled one starts belongs to that one's service until it is this old. */
#define LASTING_NS (5 * SECOND)

static struct options options;
static bool is_active, is_handed_down;
static atomic_bool awaits_jvm;

bool preload_is_active(void)
{
	return is_active;
}

unsigned preload_events(void)
{
	return options.allowed.events | (options.idle ? 0 : options.sampling.events);
}

/* False for what came by dlopen, as a Java agent does. */
static bool program_has(const char *symbol)
{
	void *program = dlopen(NULL, RTLD_LAZY);
	bool found = program && dlsym(program, symbol);

	dlerror(); /* leaves no stale error for the host to find */
	if (program)
		dlclose(program);
	return found;
}

/* Children inherit the options: tell them whose file `out` is, and where it is wherever they go. */
static int hand_down(struct error *error)
{
	int err = lineage_begin(&options, error);

	environment_hand_down_stderr(getenv(OPTIONS_VARIABLE));
	/* The default name holds the pid. */
	if (err || !getenv(OPTIONS_VARIABLE))
		return err;

	char *text = options_format(&options, OPTIONS_ALL);

	if (!text || !environment_set(OPTIONS_VARIABLE, text))
		err = error_from_errno(error, "cannot pass the options on");
	free(text);
	return err;
}

static int begin(struct error *error)
{
	int err = calls_read_options(&options, NULL, getenv(OPTIONS_VARIABLE), error);

	is_handed_down = options.first_pid;
	if (!err && !is_handed_down)
		err = hand_down(error);
	if (is_handed_down ? !options_are_first_process(&options) || *options.collector
			   : !err && *options.collector)
		engine_direct_log(&options);
	if (err)
		return err;
	options.is_launch = true;
	awaits_jvm = launcher_follow();
	if (!options_are_first_process(&options) && (awaits_jvm || identity_is_default(&options)))
		options.own_service_ns = clock_ns(CLOCK_MONOTONIC) + (awaits_jvm ? 0 : LASTING_NS);
	sources_prepare(preload_events() & (awaits_jvm ? EVENT_BIT(EVENT_MALLOC) : EVENT_ALL),
			false);
	if (awaits_jvm)
		return 0;

	/* The program may be a script that starts a JVM, so it runs. */
	struct error lack;
	bool lacks_jvm = events_check(options.sampling.events, &lack);

	events_allow_native_host();
	lifetime_follow_forks(true);
	err = calls_start(&options, false, error);
	if (!err && lacks_jvm && options_are_first_process(&options))
		log_line("%s. Only a JVM that %s starts will have it", lack.text,
			 libc_program_name());
	return err;
}

/* A mistake stops the program that the user named before it runs, but never its children, nor
 * what it becomes by exec once there is nobody to tell. */
static int tolerate_in_child(int err, const struct error *error)
{
	if (!err || !is_handed_down ||
	    (options_are_first_process(&options) && (*options.collector || log_has_stderr())))
		return err;
	if (lifetime_engine())
		log_line("process %d is not profiled: %s", getpid(), error->text);
	return 0;
}

int preload_resume(struct error *error)
{
	if (!atomic_exchange(&awaits_jvm, false))
		return 0;
	return tolerate_in_child(calls_start(&options, false, error), error);
}

void preload_on_jvm(void)
{
	struct error error;

	if (calls_report_fatal(preload_resume(&error), &error))
		_exit(1);
}

__attribute__((constructor)) static void preload(void)
{
	int saved_errno = errno;
	struct error error;

	if (!copies_check_first())
		return;
	imports_bind_to_libc(preload);
	libc_prepare();
	lifetime_prepare();
	sanitizers_enter();
	discovery_prepare();
	imports_redirect((const struct import *[]){ signal_hooks, thread_hooks, privilege_hooks,
						    fork_hooks, exit_hooks, NULL });
	/* Threads that were here first may have alternate stacks of any size. */
	if (!program_has("sigwalk_start"))
		handler_note_alternate_stack(&(stack_t){ 0 });
	environment_claim_stderr();
	/* Not in a setuid program, whose caller must not choose files for it to write. */
	is_active = (secure_getenv(OPTIONS_VARIABLE) ||
		     environment_names_library(secure_getenv("LD_PRELOAD"))) &&
		    program_has("sigwalk_start");
	if (is_active && calls_report_fatal(tolerate_in_child(begin(&error), &error), &error))
		_exit(2);
	if (!getauxval(AT_SECURE))
		lifetime_equip(NULL);
	sanitizers_leave();
	errno = saved_errno;
}
