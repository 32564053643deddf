#include "agent/net/post.h"

#include "agent/sinks/plugin.h"
#include "platform/base/array.h"
#include "platform/os/clock.h"
#include "platform/os/objects.h"
#include "platform/os/runtime.h"

#include <curl/curl.h>
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#define TIMEOUT_MS 10000L
#define LONGEST_RETRY_SECONDS 3600
/* A new connection takes up a new address of the server, and new certificates. */
#define CONNECTION_SECONDS 600L
/* Bounds what a server can make the host hold. */
#define LONGEST_ANSWER ((size_t)4 << 20)
#define CATCH_UP_MS 1000
#define OPENSSL_INIT_NO_ATEXIT UINT64_C(0x80000)

struct post {
	struct post_client *client;
	const struct post_target *target;
	const struct chunk *body;
	curl_off_t bytes_moved;
	struct post_result result;
};

static void init_curl(void)
{
	/* That of our libcurl, which need not be the host's. */
	void *self = objects_open_beside(PLUGIN_LIBRARY);
	int (*init_openssl)(uint64_t, const void *) =
		self ? dlsym(self, "OPENSSL_init_crypto") : NULL;

	/* OpenSSL's exit handler would run before the last push, and free what that uses. */
	if (init_openssl)
		init_openssl(OPENSSL_INIT_NO_ATEXIT, NULL);
	curl_global_init(CURL_GLOBAL_DEFAULT);
}

/* Whether the URL has the part, and if `value` is not NULL, with that value. */
static bool has_part(CURLU *url, CURLUPart which, const char *value)
{
	char *part = NULL;
	bool has = !curl_url_get(url, which, &part, 0) && (!value || strcmp(part, value) == 0);

	curl_free(part);
	return has;
}

/* The server's address may have a prefix, or already be that of the endpoint. */
static bool add_endpoint(CURLU *url, const char *endpoint)
{
	char *given = NULL, *path = NULL;

	if (curl_url_get(url, CURLUPART_PATH, &given, 0))
		return false;

	const char *end = strstr(given, endpoint) ?: given + strlen(given);

	while (end > given && end[-1] == '/')
		end--;

	bool made = asprintf(&path, "%.*s%s", (int)(end - given), given, endpoint) >= 0;
	bool added = made && !curl_url_set(url, CURLUPART_PATH, path, 0);

	if (made)
		free(path);
	curl_free(given);
	return added;
}

/* No message quotes the URL, which may hold a password. */
static int parse_url(CURLU *url, const struct post_target *target, struct error *error)
{
	CURLUcode code = curl_url_set(url, CURLUPART_URL, target->url, CURLU_GUESS_SCHEME);

	if (code)
		return error_set(error, EINVAL, "%s takes a URL such as %s: %s", target->source,
				 target->example, curl_url_strerror(code));
	if (!has_part(url, CURLUPART_SCHEME, "http") && !has_part(url, CURLUPART_SCHEME, "https"))
		return error_set(error, EINVAL, "%s takes an http or https URL", target->source);
	if (has_part(url, CURLUPART_USER, NULL) || has_part(url, CURLUPART_PASSWORD, NULL))
		return error_set(error, EINVAL,
				 "%s: other users can read a command line, so move the credentials "
				 "from the URL to %s",
				 target->source, target->secret_place);
	if (target->path && !add_endpoint(url, target->path))
		return error_set(error, ENOMEM, "%s: out of memory", target->source);
	return 0;
}

int post_check(const struct post_target *target, struct error *error)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, init_curl);

	CURLU *url = curl_url();
	int err = parse_url(url, target, error);

	curl_url_cleanup(url);
	return err;
}

static size_t keep_answer(char *bytes, size_t size, size_t count, void *context)
{
	struct writer *answer = context;

	writer_put(answer, bytes, MIN(size * count, LONGEST_ANSWER - answer->size));
	return size * count;
}

static int note_progress(void *context, curl_off_t to_receive, curl_off_t received,
			 curl_off_t to_send, curl_off_t sent)
{
	struct post *post = context;

	(void)to_receive, (void)to_send;
	if (received + sent > post->bytes_moved)
		runtime_note_progress();
	post->bytes_moved = received + sent;
	return 0;
}

static struct curl_slist *make_headers(const char *lines)
{
	/* An empty Expect saves a round trip. Appending to a list keeps its head. */
	struct curl_slist *headers = curl_slist_append(NULL, "Expect:");

	for (const char *end; headers && (end = strchr(lines, '\n')); lines = end + 1) {
		char *line = strndup(lines, (size_t)(end - lines));

		if (!line || !curl_slist_append(headers, line)) {
			curl_slist_free_all(headers);
			headers = NULL;
		}
		free(line);
	}
	return headers;
}

/* NULL to leave it to libcurl. A release's own does not know where this system keeps them. */
static const char *find_ca_certificates(CURL *curl)
{
	static const char *const usual[] = { "/etc/ssl/certs/ca-certificates.crt",
					     "/etc/pki/tls/certs/ca-bundle.crt",
					     "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem" };
	char *built_in = NULL;

	curl_easy_getinfo(curl, CURLINFO_CAINFO, &built_in);
	if (!built_in || access(built_in, R_OK) == 0)
		return NULL;
	for (size_t i = 0; i < ARRAY_COUNT(usual); i++)
		if (access(usual[i], R_OK) == 0)
			return usual[i];
	return NULL;
}

/* A file that is named takes the place of the system's CA certificates, and of their folder. */
static void configure_tls(CURL *curl, const struct post_target *target)
{
	const char *named = target->ca_certificates ?: getenv("SSL_CERT_FILE") ?: "";
	const char *ca_certificates = *named ? named : find_ca_certificates(curl);

	if (ca_certificates)
		curl_easy_setopt(curl, CURLOPT_CAINFO, ca_certificates);
	if (*named)
		curl_easy_setopt(curl, CURLOPT_CAPATH, NULL);
	curl_easy_setopt(curl, CURLOPT_SSLCERT, target->certificate);
	curl_easy_setopt(curl, CURLOPT_SSLKEY, target->key);
}

static void configure(CURL *curl, struct post *post)
{
	const char *credentials = post->target->credentials ?: "";

	curl_easy_setopt(curl, CURLOPT_POSTFIELDS, (const char *)post->body->bytes);
	curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE, (long)post->body->size);
	curl_easy_setopt(curl, CURLOPT_USERAGENT, "sigwalk/" SIGWALK_VERSION);
	curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, keep_answer);
	curl_easy_setopt(curl, CURLOPT_WRITEDATA, &post->client->answer);
	curl_easy_setopt(curl, CURLOPT_MAXLIFETIME_CONN, CONNECTION_SECONDS);
	curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, note_progress);
	curl_easy_setopt(curl, CURLOPT_XFERINFODATA, post);
	curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
	curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, post->target->timeout_ms ?: TIMEOUT_MS);
	/* Leaves the host's dispositions alone. This thread blocks SIGPIPE, as all of ours do. */
	curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
	configure_tls(curl, post->target);
	if (strchr(credentials, ':')) {
		curl_easy_setopt(curl, CURLOPT_USERPWD, credentials);
	} else if (*credentials) {
		curl_easy_setopt(curl, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
		curl_easy_setopt(curl, CURLOPT_XOAUTH2_BEARER, credentials);
	}
}

static void read_status(CURL *curl, struct post_result *result)
{
	curl_off_t retry_after = 0;

	curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &result->status);
	curl_easy_getinfo(curl, CURLINFO_RETRY_AFTER, &retry_after);
	result->retry_after_ns = MIN(MAX(retry_after, 0), LONGEST_RETRY_SECONDS) * SECOND;
	error_set(&result->error, EIO, "the server answered %ld", result->status);
}

/* As curl_easy_perform, which would not let us catch up after each wait. */
static CURLcode perform(CURLM *multi, CURL *curl)
{
	CURLMcode err = multi ? curl_multi_add_handle(multi, curl) : CURLM_OUT_OF_MEMORY;
	int running = 1;

	while (!err && !(err = curl_multi_perform(multi, &running)) && running) {
		err = curl_multi_poll(multi, NULL, 0, CATCH_UP_MS, NULL);
		runtime_catch_up(thread_self());
	}

	const CURLMsg *done = err ? NULL : curl_multi_info_read(multi, &running);
	CURLcode code = done ? done->data.result : CURLE_OUT_OF_MEMORY;

	curl_multi_remove_handle(multi, curl);
	return code;
}

struct post_result post_send(struct post_client *client, const struct post_target *target,
			     const struct chunk *body)
{
	struct post post = { .client = client, .target = target, .body = body };
	struct curl_slist *headers = make_headers(target->headers);
	CURLU *url = curl_url();
	CURL *curl = curl_easy_init();
	CURLcode code = CURLE_OUT_OF_MEMORY;

	writer_close(&client->answer);
	client->answer = (struct writer){ 0 };
	client->connections = client->connections ?: curl_multi_init();
	if (headers && curl && !parse_url(url, target, &post.result.error)) {
		configure(curl, &post);
		curl_easy_setopt(curl, CURLOPT_CURLU, url);
		curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
		code = perform(client->connections, curl);
	}
	if (code == CURLE_OK)
		read_status(curl, &post.result);
	else
		error_set(&post.result.error, EIO, "%s", curl_easy_strerror(code));
	curl_easy_cleanup(curl);
	curl_url_cleanup(url);
	curl_slist_free_all(headers);
	/* What libcurl has kept, such as the CA certificates, may be why it failed. */
	if (code != CURLE_OK)
		post_client_clear(client);
	post.result.answer = writer_string(&client->answer);
	post.result.answer_size = client->answer.size;
	return post.result;
}

void post_client_clear(struct post_client *client)
{
	curl_multi_cleanup(client->connections);
	writer_close(&client->answer);
	*client = (struct post_client){ 0 };
}
