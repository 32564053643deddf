/* event.h - the things that can be profiled, as events.def lists them. Each gives a profile of its
 * own. Context: any. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum event {
#define EVENT(id, ...) EVENT_##id,
#include "platform/base/events.def"
#undef EVENT
	EVENT_COUNT,
};

#define EVENT_BIT(event) (1U << (event))

enum {
	EVENT_MAX_TYPES = 4,
	EVENT_MAX_ROUTES = 2,
	/* Of a sample's two values, the count and the amount, profiles show the second. */
	EVENT_MAIN_TYPE = 1,
};

struct event_type {
	const char *name, *unit;
};

struct event_info {
	const char *name;	    /* as users type it */
	const char *interval_field; /* in `sigwalk status` */
	const char *counted;	    /* what its first sample type counts */
	bool follows_interval;	    /* its own interval defaults to the option `interval` */
	int first_jdk;		    /* zero if it needs no JVM */

	bool has_class_leaf; /* a stack ends in what was allocated or waited for */
	/* Its profiles say so, since an earlier event has the same types. */
	bool is_named_in_comment;
	struct event_type period, types[EVENT_MAX_TYPES];
	int64_t fixed_period; /* if its period is not its interval */

	const char *series; /* Pyroscope's name for it */
	/* Without `seconds` it is served as totals since the start: scrapers take differences. */
	bool is_cumulative;
	struct event_route {
		const char *name;	/* under /debug/pprof/ */
		const char *shown_type; /* if not the usual one */
	} routes[EVENT_MAX_ROUTES];
};

extern const struct event_info event_table[EVENT_COUNT];

static inline const char *event_name(enum event event)
{
	return event_table[event].name;
}

/* In any letter case, with _ for -. EVENT_COUNT if there is none. */
enum event event_named(const char *name);

struct event_list {
	char text[256];
};

/* As in "cpu, wall or lock", given ", " and " or ". */
struct event_list event_list(unsigned events, const char *separator, const char *last_separator);

#define EVENT_ALL (EVENT_BIT(EVENT_COUNT) - 1)
