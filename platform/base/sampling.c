#include "platform/base/sampling.h"

#include <stdio.h>
#include <string.h>

struct event_list sampling_list(const struct sampling *sampling)
{
	struct event_list list =
		event_list(sampling->events & ~EVENT_BIT(EVENT_TRACEPOINT), "+", "+");
	size_t used = strlen(list.text);

	if (sampling_has(sampling, EVENT_TRACEPOINT))
		snprintf(list.text + used, sizeof(list.text) - used, "%s%s", used ? "+" : "",
			 sampling->tracepoint);
	return list;
}
