/* Writes one chunk. Its header holds sizes, so it is made twice, and is never whole in memory. */
#include "formats/jfr/jfr.h"

#include "formats/jfr/pools.h"
#include "formats/jfr/schema.h"
#include "platform/base/array.h"
#include "platform/os/clock.h"

#include <endian.h>
#include <errno.h>
#include <inttypes.h>
#include <sys/param.h>

#define NOT_AVAILABLE (UINT64_C(1) << 63)
#define COMPRESSED_AND_FINAL 3

enum {
	MAX_EVENTS = 100 * 1000 * 1000,
	NO_TYPE = PROFILE_MAX_TYPES,
	MOST_EVENTS_FOR_A_SAMPLE = 16, /* on average, where samples differ in weight */
	BLOCK_ALIGNMENT = 16,
};

/* How the values of one sample type become events. */
struct plan {
	const struct profile *profile;
	enum jfr_type_id type;
	size_t count_type;  /* if there is one, each count is an event; else each time is */
	int64_t count_unit; /* what that type holds for one count */
	size_t amount_type;
	int64_t period; /* what a reader is to take each counted event for */
};

struct encoder {
	struct plan plans[2 * EVENT_COUNT];
	size_t plan_count;
	int64_t start_ns, end_ns;
	struct jfr_pools pools;
	struct writer record;
	struct writer *out;
	uint64_t blocks; /* of native memory, so far */
	int64_t to_free; /* bytes of the current sample; negative if that is not known */
};

static bool is_counter(enum event event)
{
	return event > EVENT_MALLOC && event < EVENT_COUNT;
}

/* What perf counts goes into execution samples, as in async-profiler's files. */
bool jfr_holds_together(unsigned events)
{
	return __builtin_popcount(events &
				  (EVENT_BIT(EVENT_CPU) | ~(EVENT_BIT(EVENT_MALLOC + 1) - 1))) <= 1;
}

static size_t type_named(const struct profile *profile, const char *name)
{
	size_t type = profile_type_named(profile, name);

	return type < profile->type_count ? type : NO_TYPE;
}

static enum event event_of(const struct profile *profile)
{
	enum event event = 0;

	while (event < EVENT_COUNT && !profile_is_of_event(profile, event))
		event++;
	return event;
}

static bool has_unit(const struct profile *profile, size_t type, const char *unit)
{
	return type != NO_TYPE &&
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

	if (count_type == NO_TYPE || count_type == type || !profile->magnitudes[count_type] ||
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

static struct plan plan_samples(const struct profile *profile, enum jfr_type_id type)
{
	struct plan plan = { profile, type,    type_named(profile, "samples"),
			     1,	      NO_TYPE, profile->info.period };
	int64_t unit = unit_of_mixed_samples(profile, plan.count_type);

	if (unit)
		return (struct plan){ profile, type, profile->main_type, unit, NO_TYPE, unit };
	if (plan.count_type == NO_TYPE && has_unit(profile, profile->main_type, "count")) {
		plan.count_type = profile->main_type;
	} else if (plan.count_type == NO_TYPE && profile->info.period > 1 &&
		   has_unit(profile, profile->main_type, "nanoseconds")) {
		plan.count_type = profile->main_type;
		plan.count_unit = profile->info.period;
	}
	return plan;
}

static struct plan plan_amounts(const struct profile *profile, enum jfr_type_id type,
				const char *name, const char *unit)
{
	size_t amount = type_named(profile, name);

	return (struct plan){
		profile, type, NO_TYPE, 1, has_unit(profile, amount, unit) ? amount : NO_TYPE, 0
	};
}

static bool add_plan(struct encoder *encoder, struct plan plan)
{
	bool is_possible = plan.count_type != NO_TYPE || plan.amount_type != NO_TYPE;

	if (is_possible)
		encoder->plans[encoder->plan_count++] = plan;
	return is_possible;
}

static bool add_plans(struct encoder *encoder, const struct profile *profile)
{
	enum event event = event_of(profile);
	struct plan waits = plan_amounts(profile, TYPE_MONITOR_ENTER, "delay", "nanoseconds");

	if (event == EVENT_MALLOC)
		return add_plan(encoder,
				plan_amounts(profile, TYPE_MALLOC, "alloc_space", "bytes"));
	if (event == EVENT_LOCK) {
		waits.count_type = type_named(profile, "contentions");
		return waits.amount_type != NO_TYPE && add_plan(encoder, waits);
	}

	bool allocates = add_plan(
		encoder, plan_amounts(profile, TYPE_ALLOCATION_SAMPLE, "alloc_space", "bytes"));

	return add_plan(encoder, plan_amounts(profile, TYPE_LIVE_OBJECT, "inuse_space", "bytes")) ||
	       allocates ||
	       add_plan(encoder,
			plan_samples(profile, event == EVENT_WALL ? TYPE_WALL_SAMPLE
								  : TYPE_EXECUTION_SAMPLE));
}

/* A reader takes each sample's event as one period. A part of a period is rounded up to one. */
static bool periods_add_up(const struct plan *plan)
{
	const struct profile *profile = plan->profile;
	int64_t parts = plan->count_unit > 1 ? profile->samples.count + profile->times.count : 0;

	return plan->amount_type != NO_TYPE || plan->period <= 0 ||
	       profile->magnitudes[plan->count_type] / plan->count_unit + parts <=
		       INT64_MAX / plan->period;
}

static int check_plan(const struct plan *plan, struct error *error)
{
	const struct profile *profile = plan->profile;

	for (uint32_t sample = 1; sample <= profile->samples.count; sample++)
		for (size_t type = 0; type < profile->type_count; type++)
			if (profile_values_of(profile, sample)[type] < 0)
				return error_set(error, EINVAL, "JFR cannot hold negative values");
	if (plan->count_type != NO_TYPE &&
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

static int prepare(struct encoder *encoder, const struct profile *profile, struct error *error)
{
	char types[PROFILE_TYPES_TEXT];

	if (!add_plans(encoder, profile))
		return error_set(error, EINVAL, "JFR has no event for %s",
				 profile_describe_types(profile, types));
	encoder->start_ns = MIN(encoder->start_ns, profile->info.time_ns);
	encoder->end_ns = MAX(encoder->end_ns, profile_end_ns(&profile->info));
	return check_plan(&encoder->plans[encoder->plan_count - 1], error);
}

static void put_record(struct encoder *encoder)
{
	jfr_put_size(encoder->out, encoder->record.size);
	writer_put(encoder->out, encoder->record.bytes, encoder->record.size);
	encoder->out->err = encoder->out->err ?: encoder->record.err;
	writer_rewind(&encoder->record);
}

#define put_numbers(encoder, ...)                                                                  \
	put_listed(encoder, (const uint64_t[]){ __VA_ARGS__ },                                     \
		   ARRAY_COUNT(((const uint64_t[]){ __VA_ARGS__ })))

static void put_listed(struct encoder *encoder, const uint64_t *numbers, size_t count)
{
	for (size_t i = 0; i < count; i++)
		jfr_put_number(&encoder->record, numbers[i]);
}

/* A tick is a nanosecond from the start. */
static void put_event(struct encoder *encoder, enum jfr_type_id type, const struct jfr_keys *keys,
		      enum jfr_thread_state state, uint64_t ticks, uint64_t amount)
{
	uint64_t thread = keys->thread, stack = keys->stack, class = keys->class;

	if (type == TYPE_EXECUTION_SAMPLE)
		put_numbers(encoder, type, ticks, thread, stack, STATE_DEFAULT);
	else if (type == TYPE_WALL_SAMPLE)
		put_numbers(encoder, type, ticks, thread, stack, state, 1);
	else if (type == TYPE_ALLOCATION_SAMPLE)
		put_numbers(encoder, type, ticks, thread, stack, class, amount);
	else if (type == TYPE_LIVE_OBJECT)
		put_numbers(encoder, type, ticks, thread, stack, class, amount, NOT_AVAILABLE);
	else if (keys->is_parked)
		put_numbers(encoder, TYPE_THREAD_PARK, ticks - amount, amount, thread, stack, class,
			    NOT_AVAILABLE, NOT_AVAILABLE, 0);
	else
		put_numbers(encoder, type, ticks - amount, amount, thread, stack, class, 0, 0);
	put_record(encoder);
}

static void put_block(struct encoder *encoder, const struct jfr_keys *keys, uint64_t ticks,
		      int64_t size, bool is_freed)
{
	uint64_t address = encoder->to_free < 0 ? 0 : ++encoder->blocks * BLOCK_ALIGNMENT;

	if (!size)
		return;
	put_numbers(encoder, TYPE_MALLOC, ticks, keys->thread, keys->stack, address, size);
	put_record(encoder);
	if (!is_freed)
		return;
	put_numbers(encoder, TYPE_FREE, ticks + 1, keys->thread, 0, address);
	put_record(encoder);
}

/* Readers find leaks by pairing addresses. A profile knows only how much of a stack's memory was
 * freed, so its oldest blocks are, at once. */
static void put_blocks(struct encoder *encoder, const struct jfr_keys *keys, uint64_t ticks,
		       int64_t size)
{
	int64_t freed = MIN(size, MAX(encoder->to_free, 0));

	put_block(encoder, keys, ticks, freed, true);
	put_block(encoder, keys, ticks, size - freed, false);
	encoder->to_free -= freed;
}

/* What is left to write of a sample. */
struct share {
	int64_t count, amount;
};

static struct share share_of(const struct plan *plan, const int64_t *values)
{
	return (struct share){ plan->count_type == NO_TYPE ? 0 : values[plan->count_type],
			       plan->amount_type == NO_TYPE ? 0 : values[plan->amount_type] };
}

static void put_share(struct encoder *encoder, const struct plan *plan, const struct jfr_keys *keys,
		      enum jfr_thread_state state, int64_t time_ns, struct share share)
{
	uint64_t ticks = (uint64_t)time_ns - (uint64_t)encoder->start_ns;
	int64_t count = share.count / plan->count_unit +
			(share.count % plan->count_unit > (plan->count_unit - 1) / 2);

	if (plan->type == TYPE_MALLOC)
		put_blocks(encoder, keys, ticks, share.amount);
	else if (!count)
		count = share.count || share.amount;
	for (; count > 0 && !encoder->out->err; count--) {
		put_event(encoder, plan->type, keys, state, ticks,
			  (uint64_t)(share.amount / count));
		share.amount -= share.amount / count;
	}
}

static void put_sample(struct encoder *encoder, const struct plan *plan, uint32_t sample)
{
	const struct profile *profile = plan->profile;
	struct share rest = share_of(plan, profile_values_of(profile, sample));
	int64_t unended = 0;

	if (!rest.count && !rest.amount)
		return;

	const char *label = profile_label_of(profile, sample, "state");
	enum jfr_thread_state state =
		label && strcmp(label, "sleeping") == 0 ? STATE_SLEEPING : STATE_RUNNABLE;
	struct jfr_keys keys =
		jfr_pools_add(&encoder->pools, profile, sample,
			      plan->amount_type != NO_TYPE && plan->type != TYPE_MALLOC);

	if (plan->type == TYPE_MALLOC) {
		size_t in_use = type_named(profile, "inuse_space");

		encoder->to_free =
			in_use == NO_TYPE
				? -1
				: MAX(rest.amount - profile_values_of(profile, sample)[in_use], 0);
	}
	times_for_each(each, &profile->times, sample) {
		struct share share = share_of(plan, times_weight(&profile->times, each));

		share.count = MIN(MAX(share.count, 0), rest.count);
		share.amount = MIN(MAX(share.amount, 0), rest.amount);
		rest = (struct share){ rest.count - share.count, rest.amount - share.amount };
		/* A long wait has many parts, and is counted at the last. */
		share.amount += unended;
		unended = plan->type == TYPE_MONITOR_ENTER && !share.count && each->next
				  ? share.amount
				  : 0;
		share.amount -= unended;
		/* Its first millisecond may begin before the profile does. */
		put_share(encoder, plan, &keys, state,
			  MAX(each->time_ms * (int64_t)MILLISECOND, encoder->start_ns), share);
	}
	put_share(encoder, plan, &keys, state,
		  plan->type == TYPE_LIVE_OBJECT ? encoder->end_ns : encoder->start_ns, rest);
}

static void put_setting(struct encoder *encoder, const char *name, const char *value)
{
	put_numbers(encoder, TYPE_SETTING, 0, TYPE_EXECUTION_SAMPLE);
	jfr_put_string(&encoder->record, name);
	jfr_put_string(&encoder->record, value);
	put_record(encoder);
}

/* The JDK's tools know `period`. The others are async-profiler's. */
static void put_settings(struct encoder *encoder, const struct plan *plan)
{
	const struct profile *profile = plan->profile;
	enum event event = event_of(profile);
	const char *counted = profile_text(profile, profile->types[profile->main_type].name);
	bool is_timed =
		profile->info.period > 0 &&
		strcmp(profile_text(profile, profile->period_type.unit), "nanoseconds") == 0;
	char period[32];

	if (plan->type != TYPE_EXECUTION_SAMPLE && plan->type != TYPE_WALL_SAMPLE)
		return;
	snprintf(period, sizeof(period), "%" PRId64, plan->period);
	if (is_counter(event) || (event == EVENT_COUNT && strcmp(counted, "samples") != 0))
		put_setting(encoder, "event", is_counter(event) ? event_name(event) : counted);
	if (is_timed || is_counter(event))
		put_setting(encoder, event == EVENT_WALL ? "wall" : "interval", period);
	snprintf(period, sizeof(period), "%" PRId64 " ns", plan->period);
	if (is_timed && event == EVENT_CPU)
		put_setting(encoder, "period", period);
}

static void put_events(struct encoder *encoder)
{
	encoder->blocks = 0;
	for (const struct plan *plan = encoder->plans; plan < encoder->plans + encoder->plan_count;
	     plan++) {
		put_settings(encoder, plan);
		for (uint32_t sample = 1; sample <= plan->profile->samples.count; sample++)
			put_sample(encoder, plan, sample);
	}
}

static void put_pools(struct encoder *encoder)
{
	jfr_pools_write(&encoder->pools, encoder->out);
}

static void put_schema(struct encoder *encoder)
{
	jfr_schema_write(encoder->out);
}

static int count_bytes(void *total, const char *bytes, size_t size, bool is_last)
{
	(void)bytes, (void)is_last;
	*(uint64_t *)total += size;
	return 0;
}

static uint64_t measure(struct encoder *encoder, void (*put)(struct encoder *))
{
	uint64_t total = 0;
	struct writer counter = { .pass_on = count_bytes, .context = &total };

	encoder->out = &counter;
	put(encoder);
	encoder->out = NULL;
	encoder->pools.out_of_memory |= writer_close(&counter) != 0;
	return total;
}

static void put_chunk(struct encoder *encoder, struct writer *out)
{
	uint64_t events = measure(encoder, put_events), pools = measure(encoder, put_pools);
	uint64_t schema = measure(encoder, put_schema);
	uint64_t checkpoint = sizeof(struct jfr_header) + events;
	uint64_t metadata = checkpoint + jfr_size_width(pools) + pools;
	struct jfr_header header = {
		.magic = JFR_MAGIC,
		.major = htobe16(2),
		.size = htobe64(metadata + jfr_size_width(schema) + schema),
		.last_checkpoint = htobe64(checkpoint),
		.metadata = htobe64(metadata),
		.start_ns = htobe64(encoder->start_ns),
		.duration_ns = htobe64(encoder->end_ns - encoder->start_ns),
		.ticks_per_second = htobe64(SECOND),
		.flags = htobe32(COMPRESSED_AND_FINAL),
	};

	encoder->out = out;
	writer_put(out, &header, sizeof(header));
	put_events(encoder);
	jfr_put_size(out, pools);
	put_pools(encoder);
	jfr_put_size(out, schema);
	put_schema(encoder);
}

int jfr_write(const struct profile *const *profiles, size_t count, struct writer *out,
	      struct error *error)
{
	struct encoder encoder = { .start_ns = INT64_MAX };
	int err = 0;

	for (size_t i = 0; !err && i < count; i++)
		err = profiles[i] ? prepare(&encoder, profiles[i], error) : 0;
	if (err)
		return err;
	put_chunk(&encoder, out);
	err = encoder.pools.out_of_memory ? ENOMEM : -out->err;
	jfr_pools_clear(&encoder.pools);
	writer_close(&encoder.record);
	return err ? error_set(error, err, "%s", strerror(err)) : 0;
}
