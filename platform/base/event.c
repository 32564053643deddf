#include "platform/base/event.h"

#include "platform/base/spelling.h"

#include <stdio.h>
#include <string.h>

const struct event_info event_table[EVENT_COUNT] = {
#define EVENT(id, source, text, option, ...) { .name = text, __VA_ARGS__ },
#include "platform/base/events.def"
#undef EVENT
};

enum event event_named(const char *name)
{
	enum event event = 0;

	while (event < EVENT_COUNT && !spelling_matches(name, event_name(event)))
		event++;
	return event;
}

struct event_list event_list(unsigned events, const char *separator, const char *last_separator)
{
	struct event_list list = { "" };

	for (enum event event = 0; event < EVENT_COUNT; event++) {
		size_t used = strlen(list.text);
		const char *before = events >> event == 1 ? last_separator : separator;

		if (events & EVENT_BIT(event))
			snprintf(list.text + used, sizeof(list.text) - used, "%s%s",
				 used ? before : "", event_name(event));
	}
	return list;
}
