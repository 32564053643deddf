#include "agent/environment.h"

#include "platform/base/hash.h"
#include "platform/os/log.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define STDERR_VARIABLE "SIGWALK_STDERR"
#define FIRST_JVM_VARIABLE "SIGWALK_FIRST_JVM"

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
	const char *jar = text ? strstr(text, "-javaagent:") : NULL;

	return (text && strstr(text, "libsigwalk")) || (jar && strstr(jar, "sigwalk"));
}

bool environment_shares_flag(const char *options)
{
	const char *flags = getenv(JAVA_VARIABLE), *first = getenv(FIRST_JVM_VARIABLE);
	char own[32];

	if (!options || !environment_names_library(flags) || !strstr(flags, options))
		return false;

	int length = snprintf(own, sizeof(own), "%08" PRIx32 ":",
			      (uint32_t)hash_bytes(0, options, strlen(options)));

	snprintf(own + length, sizeof(own) - (size_t)length, "%d", getpid());
	if (first && strncmp(first, own, (size_t)length) == 0)
		return strcmp(first, own) != 0;
	environment_set(FIRST_JVM_VARIABLE, own);
	return false;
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
