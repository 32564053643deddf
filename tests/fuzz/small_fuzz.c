/* small_fuzz.c - the parsers of short inputs: variables, headers, times, names, patterns, trace
 * ids and a JVM's counters. Each line is a variable, and what follows its '=' is a value. */
#include "agent/net/access.h"
#include "agent/net/otel_settings.h"
#include "agent/net/otlp_dictionary.h"
#include "agent/store/name.h"
#include "cli/report/moment.h"
#include "cli/report/pattern.h"
#include "platform/base/java_names.h"
#include "walker/hotspot/perf_data.h"

#include <assert.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
	MAX_LINES = 16
};

/* Stands in for libc's, which would ask the network. */
int getaddrinfo(const char *name, const char *service, const struct addrinfo *req,
		struct addrinfo **pai)
{
	(void)name, (void)req, (void)pai;
	assert(*service && strtoul(service, NULL, 10) <= UINT16_MAX);
	return EAI_NONAME;
}

static size_t count_of(const char *text, const char *any)
{
	size_t count = 0;

	for (; *text; text++)
		count += strchr(any, *text) != NULL;
	return count;
}

static void read_as_environment(char **lines, const struct options *options)
{
	struct otel_settings settings = { 0 };
	struct secret secret = { 0 };
	struct error error;
	char **real = environ;
	size_t most_headers = 2;

	environ = lines;
	assert(otel_settings_read(&settings, options) == 0);
	secret_read(&secret, "", ADMISSION_TOKEN_VARIABLE, &error);
	environ = real;
	/* Only a comma of the list may start another header. */
	for (; *lines; lines++)
		most_headers += count_of(*lines, ",") + 1;
	assert(count_of(settings.target.headers, "\n") <= most_headers);
	assert(!strchr(settings.target.headers, '\r') && !strpbrk(secret.text, "\r\n"));
	otel_settings_clear(&settings);
}

static void read_as_request(const char *setting, const char *header, struct options *options)
{
	struct access access;
	struct error error;

	snprintf(options->listen, sizeof(options->listen), "%s", setting);
	assert(access_init(&access, options, &error) != 0);
	snprintf(access.token.text, sizeof(access.token.text), "%s", setting);
	assert(admission_is_token(access.token.text, header) ==
	       (!*setting || strcmp(access.token.text, header) == 0));
	assert(!admission_lists_host(setting, header) || !*setting || strchr(setting, '+') ||
	       strncasecmp(setting, header, strlen(setting)) == 0);
}

static void read_as_file_name(const char *text)
{
	char service[64], stem[128], name[160];

	name_ending(text, "shop", true);
	name_clean_service(service, sizeof(service), text);
	name_stem(stem, sizeof(stem), service, EVENT_CPU, 1);
	snprintf(name, sizeof(name), "%s" NAME_PROFILE, stem);
	assert(!strchr(name, '/') && name_ending(name, service, false));
}

static void read_as_typed(const char *text)
{
	struct pattern pattern;
	struct moment moment;
	struct error error;

	moment_parse(text, &moment);
	if (pattern_init(&pattern, text, true, &error) == 0)
		assert(pattern_matches(&pattern, text));
	pattern_clear(&pattern);
}

static void read_as_java_name(struct byte_slice name)
{
	struct writer out = { 0 };

	names_print_text(&out, name);
	names_print_string(&out, name, false);
	names_print_string(&out, name, true);
	names_print_class(&out, name);
	names_print_signature(&out, name);
	names_print_source(&out, name, name);
	assert(strlen(writer_string(&out)) == out.size);
	writer_close(&out);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	static struct options options;
	struct otlp_dictionary dictionary = { .profile = profile_new() };
	char *text = strndup((const char *)bytes, size), *rest = text;
	char *lines[MAX_LINES + 1] = { 0 };
	const char *previous = "";

	options_init(&options);
	strcpy(options.otlp, "on");
	/* Each is a block of its own, so that a read past its end is seen. */
	for (size_t i = 0; i < MAX_LINES && rest; i++) {
		lines[i] = strdup(strsep(&rest, "\n"));

		const char *equals = strchr(lines[i], '='), *value = equals ? equals + 1 : lines[i];

		read_as_request(previous, value, &options);
		read_as_file_name(value);
		read_as_typed(value);
		otlp_link(&dictionary, value, previous, i % 2);
		previous = value;
	}
	read_as_environment(lines, &options);
	read_as_java_name((struct byte_slice){ (const char *)bytes, size });
	perf_data_find((uintptr_t)bytes, "sun.rt.safepoints");

	otlp_dictionary_clear(&dictionary);
	profile_free(dictionary.profile);
	for (size_t i = 0; lines[i]; i++)
		free(lines[i]);
	free(text);
	return 0;
}
