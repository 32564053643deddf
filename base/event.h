/* event.h - the things that can be profiled. Each gives a profile of its own. */
#pragma once

enum event {
	EVENT_CPU,
	EVENT_WALL,
	EVENT_ALLOC,
	EVENT_LOCK,
	EVENT_COUNT,
};

#define EVENT_BIT(event) (1U << (event))

/* As users type it. */
static inline const char *event_name(enum event event)
{
	static const char *const names[EVENT_COUNT] = { "cpu", "wall", "alloc", "lock" };

	return names[event];
}
