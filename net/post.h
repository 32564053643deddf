/* post.h - sends one request to the server named by `push`. Context: thread. */
#pragma once

#include "options/options.h"
#include "store/chunk.h"

/* Readies libcurl, and checks the URL, tenant and credentials without sending anything. */
int post_check(const struct options *options, struct error *error);

struct post_result {
	enum {
		POST_ACCEPTED,
		POST_FAILED,  /* the same request may succeed later */
		POST_REFUSED, /* it never will */
	} outcome;
	uint64_t retry_after_ns; /* if the server said */
	struct error error;	 /* holds no credentials */
};

/* Takes ten seconds at most. */
struct post_result post_send(const struct options *options, const struct chunk *body);
