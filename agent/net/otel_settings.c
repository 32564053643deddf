#include "agent/net/otel_settings.h"

#include "agent/net/otlp.h"
#include "agent/net/otlp_dictionary.h"
#include "platform/base/array.h"
#include "platform/base/text.h"
#include "platform/os/log.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define DEFAULT_ENDPOINT "http://localhost:4318"
#define FOR_ALL "OTEL_EXPORTER_OTLP_"
#define FOR_PROFILES FOR_ALL "PROFILES_"
#define BLANKS " \t\r\n"
#define TOKEN_SYMBOLS "!#$%&'*+-.^_`|~"

enum {
	MAX_VALUE_BYTES = 64 << 10,
	LONGEST_TIMEOUT_MS = 600 * 1000,
};

struct text {
	const char *at;
	size_t size;
};

static struct text trimmed(const char *start, size_t size)
{
	while (size && strchr(BLANKS, *start))
		start++, size--;
	while (size && strchr(BLANKS, start[size - 1]))
		size--;
	return (struct text){ start, size };
}

static struct text variable(const char *name)
{
	const char *value = getenv(name) ?: "";

	if (strlen(value) <= MAX_VALUE_BYTES)
		return trimmed(value, strlen(value));
	log_line("%s is left out: it is longer than the limit of %d bytes", name, MAX_VALUE_BYTES);
	return (struct text){ "", 0 };
}

/* That for profiles wins. */
static struct text setting(const char *suffix)
{
	char name[64];

	snprintf(name, sizeof(name), FOR_PROFILES "%s", suffix);

	struct text own = variable(name);

	snprintf(name, sizeof(name), FOR_ALL "%s", suffix);
	return own.size ? own : variable(name);
}

static bool is(struct text text, const char *word)
{
	return text.size == strlen(word) && strncasecmp(text.at, word, text.size) == 0;
}

/* NULL if it is empty. */
static const char *keep(struct writer *place, struct text text)
{
	writer_put(place, text.at, text.size);
	return text.size ? writer_string(place) : NULL;
}

static void put_decoded(struct writer *out, struct text text)
{
	for (const char *at = text.at, *end = at + text.size; at < end; at++) {
		if (*at == '%' && end - at > 2 && isxdigit((unsigned char)at[1]) &&
		    isxdigit((unsigned char)at[2])) {
			writer_byte(out, (int)strtoul((char[]){ at[1], at[2], 0 }, NULL, 16));
			at += 2;
		} else {
			writer_byte(out, *at);
		}
	}
	writer_string(out);
}

/* Takes the next of "KEY=VALUE,KEY=VALUE", which are percent-encoded. A key is empty if there is no
 * equals sign. False at the end. */
static bool next_pair(struct text *list, struct writer *key, struct writer *value)
{
	struct text item = { "", 0 };

	while (list->size && !item.size) {
		const char *comma = memchr(list->at, ',', list->size);
		size_t size = comma ? (size_t)(comma + 1 - list->at) : list->size;

		item = trimmed(list->at, size - (comma != NULL));
		*list = (struct text){ list->at + size, list->size - size };
	}

	const char *equals = memchr(item.at, '=', item.size);
	size_t key_size = equals ? (size_t)(equals - item.at) : 0;

	put_decoded(writer_rewind(key), trimmed(item.at, key_size));
	put_decoded(writer_rewind(value),
		    equals ? trimmed(equals + 1, item.size - key_size - 1) : item);
	return item.size && !key->err && !value->err;
}

/* A value must not be able to end its line. */
static bool is_header(const struct writer *name, const struct writer *value)
{
	for (size_t i = 0; i < name->size; i++)
		if (!isalnum((unsigned char)name->bytes[i]) &&
		    !strspn(name->bytes + i, TOKEN_SYMBOLS))
			return false;
	for (size_t i = 0; i < value->size; i++)
		if ((unsigned char)value->bytes[i] < ' ' && value->bytes[i] != '\t')
			return false;
	return name->size > 0;
}

/* No message quotes them: they hold credentials. */
static void read_headers(struct otel_settings *settings)
{
	struct text list = setting("HEADERS");
	struct writer name = { 0 }, value = { 0 }, *out = &settings->headers;

	writer_text(out, "Content-Type: application/x-protobuf\n");
	if (settings->gzip)
		writer_text(out, "Content-Encoding: gzip\n");
	for (int place = 1; next_pair(&list, &name, &value); place++) {
		if (is_header(&name, &value)) /* libcurl sends "NAME;" as an empty one */
			writer_printf(out, "%s%s%s\n", name.bytes, value.size ? ": " : ";",
				      value.bytes);
		else
			log_line("item %d of " FOR_ALL
				 "HEADERS is left out: it is not NAME=VALUE on "
				 "one line",
				 place);
	}
	out->err = writer_close(&name) ?: writer_close(&value) ?: out->err;
	settings->target.headers = writer_string(out);
}

struct resource {
	struct intern keys;
	struct writer *out;
};

/* The first value that a key gets stands. */
static void add_value(struct resource *resource, const char *key, Otlp__Value value)
{
	Otlp__KeyValue attribute = { OTLP_BASE(key_value), .key = (char *)key, .value = &value };
	uint32_t known = resource->keys.count;

	value.base.descriptor = &otlp__value__descriptor;
	if (intern_add(&resource->keys, key, strlen(key)) > known)
		pb_write(&(Otlp__Resource){ OTLP_BASE(resource), .attribute = &attribute }.base,
			 resource->out);
}

/* Protobuf's strings must be UTF-8. */
static void add_text(struct resource *resource, const char *key, const char *text)
{
	char *valid_key = text_repaired_copy(key), *valid_text = text_repaired_copy(text);

	if (valid_key && valid_text) {
		add_value(resource, valid_key,
			  (Otlp__Value){ .kind_case = OTLP__VALUE__KIND_TEXT, .text = valid_text });
	} else {
		resource->out->err = -ENOMEM;
	}
	free(valid_key);
	free(valid_text);
}

static void add_listed_attributes(struct resource *resource)
{
	struct text list = variable("OTEL_RESOURCE_ATTRIBUTES");
	struct writer key = { 0 }, value = { 0 };

	while (next_pair(&list, &key, &value)) {
		if (*key.bytes)
			add_text(resource, key.bytes, value.bytes);
		else
			log_line("'%.100s' in OTEL_RESOURCE_ATTRIBUTES is left out: it is not "
				 "KEY=VALUE",
				 value.bytes);
	}
	resource->out->err = writer_close(&key) ?: writer_close(&value) ?: resource->out->err;
}

/* Options win over variables, and those over what is found out. */
static void read_resource(struct otel_settings *settings, const struct options *options)
{
	struct resource resource = { .out = &settings->resource };
	char host[HOST_NAME_MAX + 1] = "";

	if (options_given(options, "service") || variable("OTEL_SERVICE_NAME").size)
		add_text(&resource, "service.name", options->service);
	for (size_t i = 0; i < options->label_count; i++)
		add_text(&resource, options->labels[i].key, options->labels[i].value);
	add_listed_attributes(&resource);
	add_text(&resource, "service.name", options->service);
	if (gethostname(host, HOST_NAME_MAX) == 0 && *host)
		add_text(&resource, "host.name", host);
	add_value(&resource, "process.pid",
		  (Otlp__Value){ .kind_case = OTLP__VALUE__KIND_NUMBER, .number = getpid() });
	intern_clear(&resource.keys);
}

/* The variable for profiles is a whole URL. Any other is a base. */
static void read_endpoint(struct otel_settings *settings, const struct options *options)
{
	struct text whole = variable(FOR_PROFILES "ENDPOINT"), base = variable(FOR_ALL "ENDPOINT");
	struct text protocol = setting("PROTOCOL");
	struct post_target *target = &settings->target;

	if (strcmp(options->otlp, "on") != 0) {
		target->url = options->otlp;
		return;
	}
	target->source = whole.size ? FOR_PROFILES "ENDPOINT" : FOR_ALL "ENDPOINT";
	target->url = keep(&settings->url, whole.size ? whole : base) ?: DEFAULT_ENDPOINT;
	target->path = whole.size ? NULL : target->path;
	if (is(protocol, "grpc") && base.size && !whole.size)
		log_line("profiles go by HTTP, not gRPC: if " FOR_ALL
			 "ENDPOINT is a port for gRPC, "
			 "give otlp=URL");
}

static void read_transport(struct otel_settings *settings)
{
	struct text compression = setting("COMPRESSION"), timeout = setting("TIMEOUT");
	char *end;
	long timeout_ms = strtol(timeout.at, &end, 10);

	settings->gzip = is(compression, "gzip");
	if (compression.size && !settings->gzip && !is(compression, "none"))
		log_line(FOR_ALL "COMPRESSION is left out: it is gzip or none");
	if (timeout.size && end == timeout.at + timeout.size && timeout_ms >= 0)
		settings->target.timeout_ms = timeout_ms && timeout_ms < LONGEST_TIMEOUT_MS
						      ? timeout_ms
						      : LONGEST_TIMEOUT_MS;
	else if (timeout.size)
		log_line(FOR_ALL "TIMEOUT is left out: it is a number of milliseconds");
	settings->target.ca_certificates = keep(&settings->ca_certificates, setting("CERTIFICATE"));
	settings->target.certificate = keep(&settings->certificate, setting("CLIENT_CERTIFICATE"));
	settings->target.key = keep(&settings->key, setting("CLIENT_KEY"));
}

int otel_settings_read(struct otel_settings *settings, const struct options *options)
{
	settings->target = (struct post_target){ .source = "otlp",
						 .example = DEFAULT_ENDPOINT,
						 .path = OTLP_PATH,
						 .secret_place = FOR_ALL "HEADERS" };
	read_endpoint(settings, options);
	read_transport(settings);
	read_headers(settings);
	read_resource(settings, options);
	return settings->resource.err ?: settings->url.err ?: settings->headers.err ?: settings->ca_certificates.err ?: settings->certificate.err ?: settings->key.err;
}

void otel_settings_clear(struct otel_settings *settings)
{
	struct writer *texts[] = { &settings->resource,	   &settings->url,
				   &settings->headers,	   &settings->ca_certificates,
				   &settings->certificate, &settings->key };

	for (size_t i = 0; i < ARRAY_COUNT(texts); i++)
		writer_close(texts[i]);
}
