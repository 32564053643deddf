#include "agent/net/reply.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static struct reply reply_bytes(unsigned status, const char *type, const char *bytes, size_t size)
{
	struct MHD_Response *response =
		MHD_create_response_from_buffer(size, (void *)bytes, MHD_RESPMEM_MUST_COPY);

	if (response) {
		MHD_add_response_header(response, "Content-Type", type);
		MHD_add_response_header(response, "X-Content-Type-Options", "nosniff");
		MHD_add_response_header(response, "Cache-Control", "no-store");
		/* An idle client must not keep a thread. */
		MHD_add_response_header(response, "Connection", "close");
	}
	return (struct reply){ status, response };
}

struct reply reply_text(const char *type, const char *text)
{
	return reply_bytes(MHD_HTTP_OK, type, text, strlen(text));
}

struct reply reply_error(unsigned status, const char *text)
{
	char line[sizeof(struct error) + 1];

	snprintf(line, sizeof(line), "%s\n", text);

	struct reply reply = reply_bytes(status, "text/plain; charset=utf-8", line, strlen(line));

	if (!reply.response)
		return reply;
	/* go tool pprof shows the text only with this header. */
	MHD_add_response_header(reply.response, "X-Go-Pprof", "1");
	if (status == MHD_HTTP_UNAUTHORIZED)
		MHD_add_response_header(reply.response, "WWW-Authenticate",
					"Basic realm=\"sigwalk\"");
	if (status == MHD_HTTP_METHOD_NOT_ALLOWED)
		MHD_add_response_header(reply.response, "Allow", "GET, HEAD");
	return reply;
}

struct reply reply_profile(const struct profile *profile, enum output_format format,
			   const struct output_style *style)
{
	struct error error = { "out of memory" };
	struct writer out = { 0 };
	bool written = !output_write(profile, format, style, &out, &error);
	const char *type = output_content_type(format);
	struct reply reply = written ? reply_bytes(MHD_HTTP_OK, type, out.bytes, out.size)
				     : reply_error(MHD_HTTP_INTERNAL_SERVER_ERROR, error.text);

	writer_close(&out);
	return reply;
}
