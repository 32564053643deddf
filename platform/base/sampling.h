/* sampling.h - what a recording asks of the sampler. */
#pragma once

#include "platform/base/event.h"

/* These two are in the order of their options' choices. */
enum engine_kind {
	ENGINE_AUTO,
	ENGINE_PERF,
	ENGINE_TIMER,
};

enum walker {
	WALKER_AUTO,
	WALKER_DIRECT,
	WALKER_ASGCT,
	WALKER_JVMTI,
};

struct sampling {
	unsigned events; /* EVENT_BITs; zero stops sampling */
	uint64_t interval[EVENT_COUNT];
	char tracepoint[96]; /* as GROUP:NAME */
	unsigned depth;
	enum engine_kind engine;
	enum walker walker;
	int signal;
	bool show_hidden;
	bool keeps_times;
	bool is_urgent; /* samples go to a journal, so that a kill loses few */
	bool collects;	/* the JVM's garbage, before objects in use are reported */
	bool collects_at_exit;
};

static inline bool sampling_has(const struct sampling *sampling, enum event event)
{
	return sampling->events & EVENT_BIT(event);
}

/* As the option `event` takes them. */
struct event_list sampling_list(const struct sampling *sampling);

static inline bool sampling_collects(const struct sampling *sampling)
{
	return sampling->collects && sampling_has(sampling, EVENT_ALLOC);
}
