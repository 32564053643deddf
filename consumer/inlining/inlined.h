/* inlined.h - finds what is inlined at a site that is no safepoint, once for each such site.
 *
 * That takes reading a whole compiled method, which is too slow for a handler. By now nothing keeps
 * the method alive, so all is read under a guard, and believed only if it is still there after.
 * Context: the consumer. */
#pragma once

#include "consumer/inlining/position.h"
#include "consumer/methods.h"

enum {
	INLINED_KNOWN_ORDERS = 2048
};

/* A zeroed one is ready. It is kept between sites, to save allocating. */
struct inlined_finder {
	struct landmarks workspace;
	struct guard_copies copies;
	/* By compile id. Finding one reads dozens of cold scopes. */
	struct known_order {
		uint32_t compile_id;
		enum scopes_order order;
	} orders[INLINED_KNOWN_ORDERS];
	struct scope *scopes;
	uint64_t *copy_words;
	size_t scope_capacity, copy_capacity;
};

/* As methods_learn_site. `compiled` is the method that the site's code was made for. */
struct site *inlined_learn_site(struct inlined_finder *finder, struct methods *methods,
				const struct trace_site *found, struct method *compiled);
