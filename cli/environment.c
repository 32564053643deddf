#include "cli/environment.h"

#include "cli/cli.h"
#include "control/lineage.h"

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

static bool insert_flag(char ***command, const char *name, const char *path)
{
	size_t count = 0;

	while ((*command)[count])
		count++;

	char **words = calloc(count + 2, sizeof(*words));

	if (!words || asprintf(&words[1], "%s:%s", name, path) < 0) {
		free(words);
		return false;
	}
	words[0] = (*command)[0];
	memcpy(words + 2, *command + 1, count * sizeof(*words));
	*command = words;
	return true;
}

/* AddressSanitizer would refuse to come after us, and ThreadSanitizer to see our threads in the
 * child of a fork. The user's own settings follow ours, and so win. */
static bool prepend_setting(const char *name, const char *setting)
{
	char *before = strdup(getenv(name) ?: "");
	bool is_set = before && setenv(name, setting, 1) == 0 &&
		      (!*before || append_to_variable(name, ":", before));

	free(before);
	return is_set;
}

/* The agent finds its options in the environment. A JVM announces JAVA_TOOL_OPTIONS on stderr, so
 * that is only for one that the command starts. */
static int add_jar(const struct program *program, char ***command, struct error *error)
{
	char jar[PATH_MAX], flag[PATH_MAX + 16];
	int err = cli_find_jar(jar, error);

	if (err)
		return err;
	snprintf(flag, sizeof(flag), "\"-javaagent:%s\"", jar);
	if (program->is_java ? insert_flag(command, "-javaagent", jar)
			     : append_to_variable("JAVA_TOOL_OPTIONS", " ", flag))
		return 0;
	return error_from_errno(error, "cannot prepare the command");
}

int environment_prepare(const char *library, struct options *options, const struct program *program,
			char ***command, struct error *error)
{
	if (strpbrk(library, ":=\""))
		return error_set(error, EINVAL,
				 "%s cannot be preloaded: move it to a path without : = or \"",
				 library);

	int err = lineage_begin(options, error);
	char *text = options_format(options, OPTIONS_ALL);

	if (!err && options_need_jar(options))
		err = add_jar(program, command, error);
	/* A JVM whose loader ignores LD_PRELOAD gets a flag. */
	if (!err && !(text && setenv(OPTIONS_VARIABLE, text, 1) == 0 && preload(library) &&
		      prepend_setting("ASAN_OPTIONS", "verify_asan_link_order=0") &&
		      prepend_setting("TSAN_OPTIONS", "die_after_fork=0") &&
		      (!program->is_java || !program->obstacle ||
		       insert_flag(command, "-agentpath", library))))
		err = error_from_errno(error, "cannot prepare the command");
	free(text);
	return err;
}
