#include "net/post.h"

#include "base/array.h"
#include "net/pyroscope.h"
#include "net/secret.h"
#include "os/clock.h"
#include "os/objects.h"
#include "os/runtime.h"
#include "sinks/plugin.h"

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
#define OPENSSL_INIT_NO_ATEXIT UINT64_C(0x80000)

struct post {
	const struct options *options;
	const struct chunk *body;
	struct secret credentials;
	curl_off_t bytes_moved;
	char answer[200]; /* the start of the response's body */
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
static bool add_endpoint(CURLU *url)
{
	char *given = NULL, *path = NULL;

	if (curl_url_get(url, CURLUPART_PATH, &given, 0))
		return false;

	const char *end = strstr(given, PYROSCOPE_PATH) ?: given + strlen(given);

	while (end > given && end[-1] == '/')
		end--;

	bool made = asprintf(&path, "%.*s" PYROSCOPE_PATH, (int)(end - given), given) >= 0;
	bool added = made && !curl_url_set(url, CURLUPART_PATH, path, 0);

	if (made)
		free(path);
	curl_free(given);
	return added;
}

/* No message quotes the URL, which may hold a password. */
static int parse_url(CURLU *url, const char *text, struct error *error)
{
	CURLUcode code = curl_url_set(url, CURLUPART_URL, text, CURLU_GUESS_SCHEME);

	if (code)
		return error_set(error, EINVAL,
				 "push takes a URL such as http://pyroscope:4040: %s",
				 curl_url_strerror(code));
	if (!has_part(url, CURLUPART_SCHEME, "http") && !has_part(url, CURLUPART_SCHEME, "https"))
		return error_set(error, EINVAL, "push takes an http or https URL");
	if (has_part(url, CURLUPART_USER, NULL) || has_part(url, CURLUPART_PASSWORD, NULL))
		return error_set(
			error, EINVAL,
			"push: other users can read a command line, so move the credentials "
			"from the URL to push-auth-file or " OPTIONS_PUSH_AUTH_VARIABLE);
	return add_endpoint(url) ? 0 : error_set(error, ENOMEM, "push: out of memory");
}

int post_check(const struct options *options, struct error *error)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	struct secret credentials;

	pthread_once(&once, init_curl);
	for (const char *at = options->tenant; *at; at++)
		if (*at <= ' ' || *at > '~')
			return error_set(error, EINVAL,
					 "tenant takes printable ASCII with no spaces");

	CURLU *url = curl_url();
	int err = parse_url(url, options->push, error);

	curl_url_cleanup(url);
	return err
		       ?: secret_read(&credentials, options->push_auth_file,
				      OPTIONS_PUSH_AUTH_VARIABLE, error);
}

static size_t keep_answer(char *bytes, size_t size, size_t count, void *context)
{
	struct post *post = context;
	size_t used = strlen(post->answer);

	memcpy(post->answer + used, bytes, MIN(size * count, sizeof(post->answer) - 1 - used));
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

static struct curl_slist *make_headers(const struct options *options)
{
	char tenant[sizeof(options->tenant) + 32];
	struct curl_slist *headers = curl_slist_append(NULL, "Content-Type: application/proto");

	snprintf(tenant, sizeof(tenant), "X-Scope-OrgID: %s", options->tenant);
	/* Appending to a list keeps its head. An empty Expect saves a round trip. */
	if (headers && curl_slist_append(headers, "Connect-Protocol-Version: 1") &&
	    curl_slist_append(headers, "Expect:") &&
	    (!*options->tenant || curl_slist_append(headers, tenant)))
		return headers;
	curl_slist_free_all(headers);
	return NULL;
}

/* NULL to leave it to libcurl. A release's own does not know where this system keeps them. */
static const char *find_authorities(CURL *curl)
{
	static const char *const usual[] = { "/etc/ssl/certs/ca-certificates.crt",
					     "/etc/pki/tls/certs/ca-bundle.crt",
					     "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem" };
	const char *named = getenv("SSL_CERT_FILE");
	char *built_in = NULL;

	if (named && *named)
		return named;
	curl_easy_getinfo(curl, CURLINFO_CAINFO, &built_in);
	if (!built_in || access(built_in, R_OK) == 0)
		return NULL;
	for (size_t i = 0; i < ARRAY_COUNT(usual); i++)
		if (access(usual[i], R_OK) == 0)
			return usual[i];
	return NULL;
}

static void configure(CURL *curl, struct post *post)
{
	const char *credentials = post->credentials.text, *authorities = find_authorities(curl);

	curl_easy_setopt(curl, CURLOPT_POSTFIELDS, (const char *)post->body->bytes);
	curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE, (long)post->body->size);
	curl_easy_setopt(curl, CURLOPT_USERAGENT, "sigwalk/" SIGWALK_VERSION);
	curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, keep_answer);
	curl_easy_setopt(curl, CURLOPT_WRITEDATA, post);
	curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, note_progress);
	curl_easy_setopt(curl, CURLOPT_XFERINFODATA, post);
	curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
	curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, TIMEOUT_MS);
	/* Leaves the host's dispositions alone. This thread blocks SIGPIPE, as all of ours do. */
	curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
	if (authorities)
		curl_easy_setopt(curl, CURLOPT_CAINFO, authorities);
	if (strchr(credentials, ':')) {
		curl_easy_setopt(curl, CURLOPT_USERPWD, credentials);
	} else if (*credentials) {
		curl_easy_setopt(curl, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
		curl_easy_setopt(curl, CURLOPT_XOAUTH2_BEARER, credentials);
	}
}

static void judge_response(CURL *curl, struct post *post)
{
	struct post_result *result = &post->result;
	curl_off_t retry_after = 0;
	long status = 0;

	curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
	curl_easy_getinfo(curl, CURLINFO_RETRY_AFTER, &retry_after);

	bool is_invalid = status == 400 || status == 413 || status == 415 || status == 422;

	if (status / 100 == 2)
		result->outcome = POST_ACCEPTED;
	else if (is_invalid)
		result->outcome = POST_REFUSED;
	result->retry_after_ns = MIN(MAX(retry_after, 0), PYROSCOPE_MAX_AGE_SECONDS) * SECOND;
	/* Pyroscope's JSON names the limit that was hit. Other pages might echo our headers. */
	post->answer[strcspn(post->answer, "\r\n")] = '\0';
	if ((!is_invalid && status != 429) || post->answer[0] != '{')
		post->answer[0] = '\0';
	error_set(&result->error, EIO, "the server answered %ld%s%s", status,
		  *post->answer ? " " : "", post->answer);
}

static void transfer(struct post *post)
{
	struct curl_slist *headers = make_headers(post->options);
	CURLU *url = curl_url();
	CURL *curl = curl_easy_init();
	CURLcode code = CURLE_OUT_OF_MEMORY;

	if (headers && curl && !parse_url(url, post->options->push, &post->result.error)) {
		configure(curl, post);
		curl_easy_setopt(curl, CURLOPT_CURLU, url);
		curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
		code = curl_easy_perform(curl);
	}
	if (code == CURLE_OK)
		judge_response(curl, post);
	else
		error_set(&post->result.error, EIO, "%s", curl_easy_strerror(code));
	curl_easy_cleanup(curl);
	curl_url_cleanup(url);
	curl_slist_free_all(headers);
}

struct post_result post_send(const struct options *options, const struct chunk *body)
{
	struct post post = { .options = options, .body = body, .result.outcome = POST_FAILED };

	/* Each time, as secrets are rotated. */
	if (!secret_read(&post.credentials, options->push_auth_file, OPTIONS_PUSH_AUTH_VARIABLE,
			 &post.result.error))
		transfer(&post);
	return post.result;
}
