#include "formats/jfr/plan.h"

#include "formats/jfr/jfr.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/param.h>

enum {
	MAX_EVENTS = 100 * 1000 * 1000,
	MOST_EVENTS_FOR_A_SAMPLE = 16, /* on average, where samples differ in weight */
};

bool jfr_is_counter(enum event event)
{
	return event > EVENT_MALLOC && event < EVENT_COUNT;
}

/* What perf counts goes into execution samples, as in async-profiler's files. */
bool jfr_holds_together(unsigned events)
{
	return __builtin_popcount(events &
				  (EVENT_BIT(EVENT_CPU) | ~(EVENT_BIT(EVENT_MALLOC + 1) - 1))) <= 1;
}

size_t jfr_plan_type(const struct profile *profile, const char *name)
{
	size_t type = profile_type_named(profile, name);

	return type < profile->type_count ? type : JFR_NO_TYPE;
}

enum event jfr_event_of(const struct profile *profile)
{
	enum event event = 0;

	while (event < EVENT_COUNT && !profile_is_of_event(profile, event))
		event++;
	return event;
}

static bool has_unit(const struct profile *profile, size_t type, const char *unit)
{
	return type != JFR_NO_TYPE &&
	       strcmp(profile_text(profile, profile->types[type].unit), unit) == 0;
}

static int64_t common_divisor(int64_t a, int64_t b)
{
	for (int64_t rest; b > 0; a = b, b = rest)
		rest = a % b;
	return a;
}

/* What one event must stand for, if samples were taken at other intervals than the period. Zero if
 * they were not. */
static int64_t unit_of_mixed_samples(const struct profile *profile, size_t count_type)
{
	size_t type = profile->main_type;
	int64_t unit = 0, expected;
	bool is_mixed = false;

	if (count_type == JFR_NO_TYPE || count_type == type || !profile->magnitudes[count_type] ||
	    profile->info.period <= 0 || profile->types[type].unit != profile->period_type.unit)
		return 0;
	for (uint32_t sample = 1; sample <= profile->samples.count; sample++) {
		const int64_t *values = profile_values_of(profile, sample);

		is_mixed |= __builtin_mul_overflow(values[count_type], profile->info.period,
						   &expected) ||
			    values[type] != expected;
		unit = common_divisor(unit, values[type]);
		times_for_each(each, &profile->times, sample)
			unit = common_divisor(unit, times_weight(&profile->times, each)[type]);
	}

	int64_t mean = profile->magnitudes[type] / profile->magnitudes[count_type];

	/* A divisor far above the mean would turn many samples into one event. */
	if (unit > mean)
		unit = common_divisor(unit, mean);
	return is_mixed && mean > 0 ? MAX(unit, mean / MOST_EVENTS_FOR_A_SAMPLE) : 0;
}

static struct jfr_plan plan_samples(const struct profile *profile, enum jfr_type_id type)
{
	struct jfr_plan plan = { profile, type,	       jfr_plan_type(profile, "samples"),
				 1,	  JFR_NO_TYPE, profile->info.period };
	int64_t unit = unit_of_mixed_samples(profile, plan.count_type);

	if (unit)
		return (struct jfr_plan){
			profile, type, profile->main_type, unit, JFR_NO_TYPE, unit
		};
	if (plan.count_type == JFR_NO_TYPE && has_unit(profile, profile->main_type, "count")) {
		plan.count_type = profile->main_type;
	} else if (plan.count_type == JFR_NO_TYPE && profile->info.period > 1 &&
		   has_unit(profile, profile->main_type, "nanoseconds")) {
		plan.count_type = profile->main_type;
		plan.count_unit = profile->info.period;
	}
	return plan;
}

static struct jfr_plan plan_amounts(const struct profile *profile, enum jfr_type_id type,
				    const char *name, const char *unit)
{
	size_t amount = jfr_plan_type(profile, name);

	return (struct jfr_plan){ profile,
				  type,
				  JFR_NO_TYPE,
				  1,
				  has_unit(profile, amount, unit) ? amount : JFR_NO_TYPE,
				  0 };
}

static bool add_plan(struct jfr_plans *plans, struct jfr_plan plan)
{
	bool is_possible = plan.count_type != JFR_NO_TYPE || plan.amount_type != JFR_NO_TYPE;

	if (is_possible)
		plans->all[plans->count++] = plan;
	return is_possible;
}

static bool add_plans(struct jfr_plans *plans, const struct profile *profile)
{
	enum event event = jfr_event_of(profile);
	struct jfr_plan waits = plan_amounts(profile, TYPE_MONITOR_ENTER, "delay", "nanoseconds");

	if (event == EVENT_MALLOC)
		return add_plan(plans, plan_amounts(profile, TYPE_MALLOC, "alloc_space", "bytes"));
	if (event == EVENT_LOCK) {
		waits.count_type = jfr_plan_type(profile, "contentions");
		return waits.amount_type != JFR_NO_TYPE && add_plan(plans, waits);
	}

	bool allocates = add_plan(
		plans, plan_amounts(profile, TYPE_ALLOCATION_SAMPLE, "alloc_space", "bytes"));

	return add_plan(plans, plan_amounts(profile, TYPE_LIVE_OBJECT, "inuse_space", "bytes")) ||
	       allocates ||
	       add_plan(plans, plan_samples(profile, event == EVENT_WALL ? TYPE_WALL_SAMPLE
									 : TYPE_EXECUTION_SAMPLE));
}

/* A reader takes each sample's event as one period. A part of a period is rounded up to one. */
static bool periods_add_up(const struct jfr_plan *plan)
{
	const struct profile *profile = plan->profile;
	int64_t parts = plan->count_unit > 1 ? profile->samples.count + profile->times.count : 0;

	return plan->amount_type != JFR_NO_TYPE || plan->period <= 0 ||
	       profile->magnitudes[plan->count_type] / plan->count_unit + parts <=
		       INT64_MAX / plan->period;
}

static int check_plan(const struct jfr_plan *plan, struct error *error)
{
	const struct profile *profile = plan->profile;

	for (uint32_t sample = 1; sample <= profile->samples.count; sample++)
		for (size_t type = 0; type < profile->type_count; type++)
			if (profile_values_of(profile, sample)[type] < 0)
				return error_set(error, EINVAL, "JFR cannot hold negative values");
	if (plan->count_type != JFR_NO_TYPE &&
	    profile->magnitudes[plan->count_type] / plan->count_unit > MAX_EVENTS)
		return error_set(error, EFBIG,
				 "JFR has an event for each sample, and there are more than the "
				 "limit of %d",
				 MAX_EVENTS);
	if (!periods_add_up(plan))
		return error_set(error, EOVERFLOW,
				 "JFR counts each sample as the period, %" PRId64
				 ", and those add up to more than 63 bits can hold",
				 plan->period);
	return 0;
}

int jfr_plans_add(struct jfr_plans *plans, const struct profile *profile, struct error *error)
{
	char types[PROFILE_TYPES_TEXT];

	if (!add_plans(plans, profile))
		return error_set(error, EINVAL, "JFR has no event for %s",
				 profile_describe_types(profile, types));
	return check_plan(&plans->all[plans->count - 1], error);
}
