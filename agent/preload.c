#include "agent/preload.h"

#include "agent/lifetime.h"
#include "jvm/events.h"
#include "os/libc.h"
#include "os/log.h"
#include "os/thread.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

#define JAVA_VARIABLE "JAVA_TOOL_OPTIONS"

static struct options options;
static bool is_active, awaits_jvm;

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

static bool names_library(const char *text)
{
	return text && strstr(text, "libsigwalk");
}

/* In place, because bash has a setenv of its own that does not work before its main. */
static int replace_variable(const char *name, const char *value)
{
	size_t length = strlen(name);
	char *entry;

	for (char **slot = environ; slot && *slot; slot++) {
		if (strncmp(*slot, name, length) != 0 || (*slot)[length] != '=')
			continue;
		if (asprintf(&entry, "%s=%s", name, value) < 0)
			return -1;
		*slot = entry;
		return 0;
	}
	return setenv(name, value, 1);
}

/* Children inherit the options: tell them whose file `out` is, and where it is wherever they go. */
static int hand_down(struct error *error)
{
	char pid[16];

	snprintf(pid, sizeof(pid), "%d", getpid());

	int err = options_set(&options, "first-pid", pid, error);

	/* The default name holds the pid. */
	if (err || !getenv(OPTIONS_VARIABLE))
		return err;

	char *text = options_format(&options, OPTIONS_ALL);

	if (!text || replace_variable(OPTIONS_VARIABLE, text) != 0)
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

	if (names_library(flags))
		return 0;
	for (; *arguments; arguments++)
		if (strncmp(*arguments, "-agentpath:", 11) == 0 && names_library(*arguments))
			return 0;
	if (!dladdr(&options, &self) || asprintf(&extended, "\"-agentpath:%s\"%s%s", self.dli_fname,
						 flags ? " " : "", flags ? flags : "") < 0)
		return error_from_errno(error, "cannot load the Java agent");

	int failed = replace_variable(JAVA_VARIABLE, extended);

	free(extended);
	return failed ? error_from_errno(error, "cannot load the Java agent") : 0;
}

static void *start(void *error)
{
	return (void *)(intptr_t)lifetime_start(&options, error);
}

/* On another thread, so that our memory is not in the first one's malloc arena: a signal handler
 * that calls exit may have interrupted malloc, and then that arena stays locked. */
static int start_aside(struct error *error)
{
	pthread_t thread;
	void *result;
	int err = thread_start(&thread, "sigwalk-start", start, error);

	if (err)
		return error_set(error, -err, "cannot start a thread: %s", strerror(-err));
	pthread_join(thread, &result);
	return (int)(intptr_t)result;
}

/* The program may be a script that starts a JVM, so it runs. */
static void allow_java_events(void)
{
	struct error error;

	if (options.first_pid == (unsigned)getpid() &&
	    events_check(options.sampling.events, &error))
		log_line("%s. Only a JVM that %s starts will have it", error.text,
			 libc_program_name());
	events_allow_native_host();
}

static int begin(char **arguments, struct error *error)
{
	options_init(&options);

	int err = options_parse(&options, getenv(OPTIONS_VARIABLE), error);

	if (!err) {
		options_default_out(&options);
		err = options_finish(&options, error);
	}
	if (!err && !options.first_pid)
		err = hand_down(error);
	if (err)
		return err;
	awaits_jvm = program_has("JLI_Launch");
	if (awaits_jvm)
		return become_java_agent(arguments, error);
	allow_java_events();
	lifetime_follow_forks(true);
	return start_aside(error);
}

/* A mistake stops the program that the user named before it runs, but never its children. */
static int tolerate_in_child(int err, const struct error *error)
{
	if (!err || !options.first_pid || options.first_pid == (unsigned)getpid())
		return err;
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
	return tolerate_in_child(lifetime_start(&options, error), error);
}

__attribute__((constructor)) static void preload(int count, char **arguments)
{
	int saved_errno = errno;
	struct error error;

	(void)count;
	/* Not in a setuid program, whose caller must not choose files for it to write. */
	is_active =
		(secure_getenv(OPTIONS_VARIABLE) || names_library(secure_getenv("LD_PRELOAD"))) &&
		program_has("sigwalk_start");
	if (is_active && tolerate_in_child(begin(arguments, &error), &error)) {
		log_line("%s", error.text);
		_exit(2);
	}
	/* However it was loaded, the commands can reach it. */
	if (!is_active && !getauxval(AT_SECURE))
		lifetime_stand_by();
	errno = saved_errno;
}
