#include "agent/environment.h"

#include "platform/os/log.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define STDERR_VARIABLE "SIGWALK_STDERR"

/* Not by setenv, because bash has one of its own that does not work before its main. */
bool environment_set(const char *name, const char *value)
{
	size_t length = strlen(name), count = 0;
	char *entry;

	if (asprintf(&entry, "%s=%s", name, value) < 0)
		return false;
	for (; environ && environ[count]; count++) {
		if (strncmp(environ[count], entry, length + 1) == 0) {
			environ[count] = entry;
			return true;
		}
	}

	char **longer = calloc(count + 2, sizeof(*longer));

	if (!longer) {
		free(entry);
		return false;
	}
	for (size_t i = 0; i < count; i++)
		longer[i] = environ[i];
	longer[count] = entry;
	environ = longer;
	return true;
}

bool environment_names_library(const char *text)
{
	return text && strstr(text, "libsigwalk");
}

void environment_claim_stderr(void)
{
	log_allow_stderr(getenv(STDERR_VARIABLE));
}

void environment_hand_down_stderr(bool has_new_options)
{
	if (has_new_options || !getenv(STDERR_VARIABLE))
		environment_set(STDERR_VARIABLE, log_allow_stderr(NULL).text);
}
