/* events.h - which JFR events make which profile, and what one of them weighs. Context: thread. */
#pragma once

#include "formats/jfr/samples.h"
#include "pprof/reading.h"

/* Events of one group add up. Those of different groups must not, and the first is preferred. */
enum jfr_group {
	GROUP_EXECUTION,
	GROUP_CPU_TIME,
	GROUP_DATADOG_CPU,
	GROUP_WALL,
	GROUP_DATADOG_WALL,
	GROUP_ALLOCATION,
	GROUP_TLAB,
	GROUP_LOCK,
	GROUP_MALLOC,
	GROUP_LIVE,
	GROUP_NATIVE_METHOD,
	GROUPS,
};

enum {
	JFR_SOURCES = 15,
	JFR_MOST_UNREAD = 8,
};

/* What the file's settings have said so far. They hold for later chunks too. */
struct jfr_settings {
	int64_t periods[GROUPS];
	bool is_cpu_timed; /* unlike the JDK's, whose samples are not evenly spaced in CPU time */
	char main_event[128]; /* what async-profiler's execution samples count */
	char command[256];
	/* Events that look like samples by their names, but are none that can be read. */
	struct jfr_unread {
		char name[64];
		uint64_t count;
	} unread[JFR_MOST_UNREAD];
};

/* What one chunk holds. */
struct jfr_events {
	struct jfr_chunk *chunk;
	struct jfr_settings *settings;
	const struct reading *reading;
	const struct jfr_type *types[JFR_SOURCES];
	const struct jfr_type *setting_type, *jvm_type;
	uint64_t unread_ids[JFR_MOST_UNREAD]; /* zero if the chunk has no such type */
	uint8_t states[16];		      /* by key */
	bool has_default_state;
	unsigned present, wanted; /* a bit for each group */
};

/* Set the first three fields, and zero the rest. False if the chunk is corrupt. */
bool jfr_events_survey(struct jfr_events *events);
/* What --event takes for the group. */
const char *jfr_group_name(const struct jfr_settings *settings, enum jfr_group group);

/* NULL when out of memory. */
struct profile *jfr_events_new_profile(const struct jfr_events *events, enum jfr_group group);
/* Returns 0, or an error of profile_add or jfr_sample_of. */
int jfr_events_add(const struct jfr_events *events, enum jfr_group group,
		   struct jfr_samples *samples);
