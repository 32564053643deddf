/* methods.h - the consumer's side of the method table and the map cache: what their ids stand for.
 *
 * Nothing here needs a VM method later, so a class may be unloaded at any time and keep its names.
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

/* See kotlin_lines.h. */
struct inline_call {
	int inlined_line, line;
};

struct method {
	struct method_entry entry;
	struct methods *owner;
	uint32_t function;   /* in the dictionary; zero until it is named */
	unsigned references; /* the table's, and one for each scope of a site */
	bool in_table, recently_used;
	bool native, hidden, has_openj9_lines;
	const char *name, *signature, *file;
	const uint8_t *lines; /* as the VM compresses them */
	uint32_t lines_size, inline_call_count;
	struct inline_call *inline_calls;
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

/* A physical frame in the dictionary. */
struct named_frame {
	uint32_t id;
	uint32_t depth; /* with the methods inlined; zero if they are all hidden */
};

static inline bool named_frame_has_failed(struct named_frame frame)
{
	return frame.depth && !frame.id;
}

/* A compiled frame. */
struct site {
	uint32_t id;
	uint32_t scope_count : 30, is_partial : 1, is_named : 1;
	struct named_frame frame;
	struct methods *owner;
	struct scope scopes[];
};

/* These return NULL for an unknown id, or when out of memory. What they return stays valid until
 * rcu_reclaim. */
struct method *methods_get(struct methods *methods, uint32_t id);
struct method *methods_learn(struct methods *methods, const struct method_copy *copy);
struct site *methods_learn_site(struct methods *methods, const struct trace_site *found,
				struct chain chain);

static inline struct site *methods_get_site(const struct methods *methods, uint64_t id)
{
	return ids_get(&methods->sites, id);
}

/* Makes every method and site one that has yet to be named. */
void methods_forget_names(struct methods *methods);

/* Zero if the method has no line for it. */
int methods_line_of(const struct method *method, int bci);

/* Retires the sites of freed code, and the methods that have gone out of use. Call it often: it
 * decides when that is worth the time. */
void methods_sweep(struct methods *methods, uint64_t now_ns);
/* True if a method's id may have changed its meaning since the last call. */
bool methods_take_ids_freed(struct methods *methods);
