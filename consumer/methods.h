/* methods.h - the consumer's side of the method table and the map cache: what their ids stand for.
 *
 * Nothing here reads a VM method, so a class may be unloaded at any time and keep its names.
 * Context: the consumer. */
#pragma once

#include "platform/base/ids.h"
#include "walker/java_trace.h"
#include "walker/method_table.h"

/* A zeroed one knows none. */
struct methods {
	struct ids by_id, sites;
	uint64_t swept_at_ns;
	bool ids_freed;
};

struct method {
	struct method_entry entry;
	struct methods *owner;
	unsigned references; /* the table's, and one for each scope of a site */
	bool in_table, recently_used;
	bool native, hidden;
	const char *name, *signature, *file;
	const uint8_t *lines; /* as HotSpot compresses them */
	uint32_t lines_size;
	char bytes[];
};

struct scope {
	struct method *method;
	int bci;
};

/* The methods in a physical frame, innermost first. */
struct chain {
	const struct scope *scopes;
	size_t count;
	bool is_partial; /* more may be inlined in the first, which cannot be told */
};

/* A compiled frame. */
struct site {
	uint32_t id;
	uint32_t scope_count : 31, is_partial : 1;
	struct methods *owner;
	struct scope scopes[];
};

/* These return NULL for an unknown id, or when out of memory. What they return stays valid until
 * rcu_reclaim. */
struct method *methods_get(struct methods *methods, uint32_t id);
struct method *methods_learn(struct methods *methods, const struct method_copy *copy);
const struct site *methods_get_site(struct methods *methods, uint64_t id);
const struct site *methods_learn_site(struct methods *methods, const struct trace_site *found,
				      struct chain chain);

/* Zero if the method has no line for it. */
int methods_line_of(const struct method *method, int bci);

/* Retires the sites of freed code, and the methods that have gone out of use. Call it often: it
 * decides when that is worth the time. */
void methods_sweep(struct methods *methods, uint64_t now_ns);
/* True if an id may have changed its meaning since the last call. */
bool methods_take_ids_freed(struct methods *methods);
