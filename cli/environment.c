#include "cli/environment.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool append_to_variable(const char *name, const char *separator, const char *item)
{
	const char *before = getenv(name) ?: "";
	char *value;

	if (asprintf(&value, "%s%s%s", before, *before ? separator : "", item) < 0)
		return false;

	bool is_set = setenv(name, value, 1) == 0;

	free(value);
	return is_set;
}

/* Last, because sanitizers insist on being first. LD_PRELOAD cannot hold a space. */
static bool preload(const char *library)
{
	char folder[PATH_MAX];

	if (!strchr(library, ' '))
		return append_to_variable("LD_PRELOAD", ":", library);
	snprintf(folder, sizeof(folder), "%.*s", (int)(basename(library) - library - 1), library);
	return append_to_variable("LD_LIBRARY_PATH", ":", folder) &&
	       append_to_variable("LD_PRELOAD", ":", basename(library));
}

static bool insert_flag(char ***command, const char *library)
{
	static char flag[PATH_MAX + 16];
	size_t count = 0;

	while ((*command)[count])
		count++;

	char **words = calloc(count + 2, sizeof(*words));

	if (!words)
		return false;
	snprintf(flag, sizeof(flag), "-agentpath:%s", library);
	words[0] = (*command)[0];
	words[1] = flag;
	memcpy(words + 2, *command + 1, count * sizeof(*words));
	*command = words;
	return true;
}

/* For any JVM among the descendants, however it is started. It says so on its stderr. */
static bool announce_to_jvms(const char *library)
{
	char flag[PATH_MAX + 16];

	snprintf(flag, sizeof(flag), strchr(library, ' ') ? "\"-agentpath:%s\"" : "-agentpath:%s",
		 library);
	return append_to_variable("JAVA_TOOL_OPTIONS", " ", flag);
}

int environment_prepare(const char *library, struct options *options, const struct program *program,
			char ***command, struct error *error)
{
	char pid[16];

	if (strpbrk(library, ":=\""))
		return error_set(error, EINVAL,
				 "%s cannot be preloaded: move it to a path without : = or \"",
				 library);
	snprintf(pid, sizeof(pid), "%d", getpid());

	int err = options_set(options, "first-pid", pid, error);
	char *text = options_format(options, OPTIONS_ALL);

	if (!err &&
	    !(text && setenv(OPTIONS_VARIABLE, text, 1) == 0 && preload(library) &&
	      (program->is_java ? insert_flag(command, library) : announce_to_jvms(library))))
		err = error_from_errno(error, "cannot prepare the command");
	free(text);
	return err;
}
