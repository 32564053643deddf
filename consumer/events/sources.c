#include "consumer/events/sources.h"

#include "walker/hotspot/stub_list.h"

const struct source *const sources[EVENT_COUNT] = {
#define EVENT(id, name, ...) &name##_source,
#include "platform/base/events.def"
#undef EVENT
};

void sources_prepare(unsigned events, bool is_in_main)
{
	for (enum event event = 0; event < EVENT_COUNT; event++)
		if (events & EVENT_BIT(event) && sources[event]->prepare)
			sources[event]->prepare(is_in_main);
}

unsigned sources_intrusive_events(void)
{
	int jdk = events_jdk();
	unsigned events = 0;

	/* In a JVM, an event that has a job there needs no hooks. */
	for (enum event event = 0; event < EVENT_COUNT; event++)
		if (jdk && sources[event]->job ? jdk >= FIRST_JDK_WITHOUT_JVMTI
					       : sources[event]->prepare != NULL)
			events |= EVENT_BIT(event);
	return events;
}
