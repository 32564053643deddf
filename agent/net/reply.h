/* reply.h - HTTP responses, with the headers that pprof's clients expect. Context: thread. */
#pragma once

#include "formats/output.h"

#include <microhttpd.h>

#define REPLY_HTML "text/html; charset=utf-8"

struct reply {
	unsigned status;
	struct MHD_Response *response; /* NULL when out of memory */
};

struct reply reply_text(const char *type, const char *text);
struct reply reply_error(unsigned status, const char *text);
/* As pprof or HTML. */
struct reply reply_profile(const struct profile *profile, enum output_format format,
			   const struct output_style *style);
