/* spans_unbound.h - spans that belong to no thread, as a server's requests do. Threads work for one
 * through spans_enter, and any may end it. Context: thread. */
#pragma once

#include "sampler/spans.h"

/* Returns its id, or zero if there is no room. `thread` is as for spans_begin. */
uint64_t spans_open_unbound(uint64_t thread, struct spans_context parent, const char *name,
			    const char *trace_id);
bool spans_unbound_is_sampled(uint64_t id);
/* A name or a trace id that is not NULL replaces the one that it began with. */
void spans_close_unbound(uint64_t id, const char *name, const char *trace_id);
/* For one whose end was missed: it shows as unfinished. */
void spans_abandon_unbound(uint64_t id);
