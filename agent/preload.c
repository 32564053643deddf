#include "agent/preload.h"

#include "agent/calls.h"
#include "agent/copies.h"
#include "agent/environment.h"
#include "agent/lifetime.h"
#include "jvm/events.h"
#include "os/libc.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

static struct options options;
static bool is_active, is_handed_down, awaits_jvm;

bool preload_is_active(void)
{
	return is_active;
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
	char pid[16];

	snprintf(pid, sizeof(pid), "%d", getpid());

	int err = options_set(&options, "first-pid", pid, error);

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

/* Only as an agent do we see a JVM from its start, and the launcher has not read its flags yet. */
static int become_java_agent(char **arguments, struct error *error)
{
	const char *flags = getenv(JAVA_VARIABLE);
	char *extended;
	Dl_info self;

	if (environment_names_library(flags))
		return 0;
	for (; *arguments; arguments++)
		if (strncmp(*arguments, "-agentpath:", 11) == 0 &&
		    environment_names_library(*arguments))
			return 0;
	if (!dladdr(&options, &self) || asprintf(&extended, "\"-agentpath:%s\"%s%s", self.dli_fname,
						 flags ? " " : "", flags ? flags : "") < 0)
		return error_from_errno(error, "cannot load the Java agent");

	bool failed = !environment_set(JAVA_VARIABLE, extended);

	free(extended);
	return failed ? error_from_errno(error, "cannot load the Java agent") : 0;
}

static int begin(char **arguments, struct error *error)
{
	options_init(&options);

	int err = options_parse(&options, getenv(OPTIONS_VARIABLE), error);

	if (!err) {
		options_default_out(&options);
		err = options_finish(&options, error);
	}
	is_handed_down = options.first_pid;
	if (!err && !is_handed_down)
		err = hand_down(error);
	if (err)
		return err;
	if (!options_are_first_process(&options) || *options.collector)
		engine_direct_log(&options);
	awaits_jvm = program_has("JLI_Launch");
	if (awaits_jvm)
		return become_java_agent(arguments, error);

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
	/* A JVM forks only to call exec. */
	lifetime_follow_forks(false);
	if (!awaits_jvm)
		return 0;
	awaits_jvm = false;
	return tolerate_in_child(calls_start(&options, false, error), error);
}

__attribute__((constructor)) static void preload(int count, char **arguments)
{
	int saved_errno = errno;
	struct error error;

	(void)count;
	if (!copies_check_first())
		return;
	environment_claim_stderr();
	/* Not in a setuid program, whose caller must not choose files for it to write. */
	is_active = (secure_getenv(OPTIONS_VARIABLE) ||
		     environment_names_library(secure_getenv("LD_PRELOAD"))) &&
		    program_has("sigwalk_start");
	if (is_active &&
	    calls_report_fatal(tolerate_in_child(begin(arguments, &error), &error), &error))
		_exit(2);
	if (!is_active && !getauxval(AT_SECURE))
		lifetime_engine();
	errno = saved_errno;
}
