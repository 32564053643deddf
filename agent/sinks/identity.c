#include "agent/sinks/identity.h"

#include "agent/store/name.h"
#include "control/java_command.h"
#include "platform/os/file.h"
#include "platform/os/libc.h"
#include "platform/os/proc.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MAX_COMMAND_BYTES ((size_t)8 << 20)

/* The main class, jar or module among the words of a java command, or NULL. */
static char *java_program(char *words, size_t size)
{
	bool is_value = false;

	for (char *word = words, *end; (end = memchr(word, '\0', words + size - word));
	     word = end + 1)
		if (word != words && java_word_is_program(word, &is_value))
			return word;
	return NULL;
}

static void cut_version(char *name)
{
	name[name_length_without_version(name, strlen(name))] = '\0';
}

static void name_after_java_program(struct options *options)
{
	struct error unused;
	char *words;
	size_t size;

	if (file_read(PROC_COMMAND_LINE, MAX_COMMAND_BYTES, &words, &size, &unused) != 0)
		return;

	char *program = java_program(words, size);
	char *ending = program ? strrchr(program, '.') : NULL;

	if (ending && (strcmp(ending, ".jar") == 0 || strcmp(ending, ".java") == 0))
		*ending = '\0';
	if (program && ending && !*ending)
		cut_version(basename(program));
	if (program)
		snprintf(options->service, sizeof(options->service), "%s", basename(program));
	free(words);
}

bool identity_is_default(const struct options *options)
{
	return !options_given(options, "service") && !*(getenv("OTEL_SERVICE_NAME") ?: "");
}

void identity_default_service(struct options *options)
{
	const char *otel = getenv("OTEL_SERVICE_NAME");
	const char *program = *libc_program_name() ? libc_program_name() : "app";

	if (!*options->service && otel)
		snprintf(options->service, sizeof(options->service), "%s", otel);
	if (!*options->service && strcmp(program, "java") == 0)
		name_after_java_program(options);
	if (!*options->service)
		snprintf(options->service, sizeof(options->service), "%s", program);
}

void identity_describe(struct profile *profile, const struct options *options)
{
	char text[128] = "";

	profile_comment(profile, "service", options->service);
	if (gethostname(text, sizeof(text) - 1) == 0)
		profile_comment(profile, "host", text);
	snprintf(text, sizeof(text), "%d", getpid());
	profile_comment(profile, "pid", text);
	for (size_t i = 0; i < options->label_count; i++) {
		snprintf(text, sizeof(text), "label %s", options->labels[i].key);
		profile_comment(profile, text, options->labels[i].value);
	}
}
