/* plan.h - which JFR events a profile becomes, and how many. Context: thread. */
#pragma once

#include "formats/jfr/schema.h"
#include "pprof/model.h"

enum {
	JFR_NO_TYPE = PROFILE_MAX_TYPES
};

/* How the values of one sample type become events. */
struct jfr_plan {
	const struct profile *profile;
	enum jfr_type_id type;
	size_t count_type;  /* if there is one, each count is an event; else each time is */
	int64_t count_unit; /* what that type holds for one count */
	size_t amount_type;
	int64_t period; /* what a reader is to take each counted event for */
};

/* Starts zeroed. */
struct jfr_plans {
	struct jfr_plan all[2 * EVENT_COUNT];
	size_t count;
};

/* Fails if JFR cannot hold the profile. */
int jfr_plans_add(struct jfr_plans *plans, const struct profile *profile, struct error *error);

/* The index of a sample type, or JFR_NO_TYPE. */
size_t jfr_plan_type(const struct profile *profile, const char *name);
/* EVENT_COUNT if it is of none. */
enum event jfr_event_of(const struct profile *profile);
bool jfr_is_counter(enum event event);
