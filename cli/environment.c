#include "cli/environment.h"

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

/* For a JVM whose loader ignores LD_PRELOAD. */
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

int environment_prepare(const char *library, struct options *options, const struct program *program,
			char ***command, struct error *error)
{
	if (strpbrk(library, ":=\""))
		return error_set(error, EINVAL,
				 "%s cannot be preloaded: move it to a path without : = or \"",
				 library);

	int err = lineage_begin(options, error);
	char *text = options_format(options, OPTIONS_ALL);

	if (!err && !(text && setenv(OPTIONS_VARIABLE, text, 1) == 0 && preload(library) &&
		      prepend_setting("ASAN_OPTIONS", "verify_asan_link_order=0") &&
		      prepend_setting("TSAN_OPTIONS", "die_after_fork=0") &&
		      (!program->is_java || !program->obstacle || insert_flag(command, library))))
		err = error_from_errno(error, "cannot prepare the command");
	free(text);
	return err;
}
