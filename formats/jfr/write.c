/* Writes one chunk. Its header holds sizes, so it is made twice, and is never whole in memory. */
#include "formats/jfr/jfr.h"

#include "formats/jfr/pause_events.h"
#include "formats/jfr/plan.h"
#include "formats/jfr/pools.h"
#include "platform/base/array.h"
#include "platform/os/clock.h"

#include <endian.h>
#include <errno.h>
#include <inttypes.h>
#include <sys/param.h>

#define COMPRESSED_AND_FINAL 3

enum {
	BLOCK_ALIGNMENT = 16,
};

struct encoder {
	struct jfr_plans plans;
	int64_t start_ns, end_ns;
	struct jfr_pools pools;
	struct pauses pauses; /* of all the profiles, each once */
	struct writer record;
	struct writer *out;
	uint64_t blocks; /* of native memory, so far */
	int64_t to_free; /* bytes of the current sample; negative if that is not known */
};

static int prepare(struct encoder *encoder, const struct profile *profile, struct error *error)
{
	encoder->start_ns = MIN(encoder->start_ns, profile->info.time_ns);
	encoder->end_ns = MAX(encoder->end_ns, profile_end_ns(&profile->info));
	if (!pauses_merge(&encoder->pauses, &profile->pauses, NULL))
		return profile_explain(-ENOMEM, error);
	return jfr_plans_add(&encoder->plans, profile, error);
}

static void put_record(struct encoder *encoder)
{
	jfr_put_record(&encoder->record, encoder->out);
}

#define put_numbers(encoder, ...) jfr_put_numbers(&(encoder)->record, __VA_ARGS__)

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
		put_numbers(encoder, type, ticks, thread, stack, class, amount, JFR_NOT_AVAILABLE);
	else if (keys->is_parked)
		put_numbers(encoder, TYPE_THREAD_PARK, ticks - amount, amount, thread, stack, class,
			    JFR_NOT_AVAILABLE, JFR_NOT_AVAILABLE, 0);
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

static struct share share_of(const struct jfr_plan *plan, const int64_t *values)
{
	return (struct share){ plan->count_type == JFR_NO_TYPE ? 0 : values[plan->count_type],
			       plan->amount_type == JFR_NO_TYPE ? 0 : values[plan->amount_type] };
}

static void put_share(struct encoder *encoder, const struct jfr_plan *plan,
		      const struct jfr_keys *keys, enum jfr_thread_state state, int64_t time_ns,
		      struct share share)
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

static void put_sample(struct encoder *encoder, const struct jfr_plan *plan, uint32_t sample)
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
			      plan->amount_type != JFR_NO_TYPE && plan->type != TYPE_MALLOC);

	if (plan->type == TYPE_MALLOC) {
		size_t in_use = jfr_plan_type(profile, "inuse_space");

		encoder->to_free =
			in_use == JFR_NO_TYPE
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
static void put_settings(struct encoder *encoder, const struct jfr_plan *plan)
{
	const struct profile *profile = plan->profile;
	enum event event = jfr_event_of(profile);
	const char *counted = profile_text(profile, profile->types[profile->main_type].name);
	bool is_timed =
		profile->info.period > 0 &&
		strcmp(profile_text(profile, profile->period_type.unit), "nanoseconds") == 0;
	char period[32];

	if (plan->type != TYPE_EXECUTION_SAMPLE && plan->type != TYPE_WALL_SAMPLE)
		return;
	snprintf(period, sizeof(period), "%" PRId64, plan->period);
	if (jfr_is_counter(event) || (event == EVENT_COUNT && strcmp(counted, "samples") != 0))
		put_setting(encoder, "event", jfr_is_counter(event) ? event_name(event) : counted);
	if (is_timed || jfr_is_counter(event))
		put_setting(encoder, event == EVENT_WALL ? "wall" : "interval", period);
	snprintf(period, sizeof(period), "%" PRId64 " ns", plan->period);
	if (is_timed && event == EVENT_CPU)
		put_setting(encoder, "period", period);
}

static void put_events(struct encoder *encoder)
{
	encoder->blocks = 0;
	jfr_put_pauses(&encoder->pauses, encoder->start_ns, encoder->out);
	for (const struct jfr_plan *plan = encoder->plans.all;
	     plan < encoder->plans.all + encoder->plans.count; plan++) {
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
	if (!err)
		put_chunk(&encoder, out);
	pauses_clear(&encoder.pauses);
	if (err)
		return err;
	err = encoder.pools.out_of_memory ? ENOMEM : -out->err;
	jfr_pools_clear(&encoder.pools);
	writer_close(&encoder.record);
	return err ? error_set(error, err, "%s", strerror(err)) : 0;
}
