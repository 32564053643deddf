/* alloc.c - the alloc event, from the JVM's own heap sampler. */
#include "consumer/consumer.h"
#include "consumer/events/live.h"
#include "consumer/events/sources.h"
#include "consumer/track.h"
#include "jvm/collection.h"
#include "jvm/env.h"
#include "jvm/event_record.h"
#include "jvm/openj9.h"
#include "jvm/survivors.h"
#include "platform/os/clock.h"
#include "platform/os/log.h"
#include "platform/os/random.h"
#include "platform/os/thread.h"
#include "walker/hotspot/layout.h"
#include "walker/hotspot/vmstructs.h"

#include <math.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/param.h>

#define SWEEP_PERIOD (100 * MILLISECOND)

enum {
	FIRST_WITH_EXACT_SAMPLER = 25,
	OVERSAMPLING = 16,
	FINEST_OVERSAMPLING = 32 << 10,
	URGENT_BYTES = 4 << 20,
	FIRST_WITH_ONLY_GENERATIONAL_ZGC = 24,
	SMALLEST_HUMONGOUS = 512 << 10,
	/* Garbage that we keep alive is at most this fraction of the heap. */
	KEPT_SHARE = 100,
	Z_LARGEST_SMALL_OBJECT = 256 << 10,
	Z_LARGEST_MEDIUM_PAGE = 32 << 20,
	Z_MEDIUM_PAGES_IN_HEAP = 32,
	Z_OBJECTS_IN_PAGE = 8,
};

/* Mean bytes between the samples that we record, and between those that the JVM takes. */
static _Atomic uint64_t sampling_interval, jvm_interval;
/* OpenJ9 takes the object that holds every nth byte, where HotSpot draws each gap. */
static atomic_bool is_periodic;
static atomic_bool is_urgent;
static _Atomic uint64_t bytes_since_wake;

/* Older HotSpots lose count where small and large objects alternate, and move up to an interval of
 * bytes from one site to the next. So they sample more finely, and we keep only some. */
static uint64_t jvm_interval_for(uint64_t interval, int version)
{
	uint64_t finer = MIN(interval, MAX(interval / OVERSAMPLING, FINEST_OVERSAMPLING));

	/* An odd number of words keeps in step with no round size. */
	if (is_periodic && interval)
		return finer | sizeof(uint64_t);
	return version >= FIRST_WITH_EXACT_SAMPLER ? interval : finer;
}

/* The chance that an object is recorded; zero if this one is not to be. Weighing it by the inverse
 * makes the sums unbiased at every size. */
static double draw(double size)
{
	double ours = (double)sampling_interval, theirs = (double)jvm_interval;

	if (ours == 0 || theirs == 0)
		return 0;

	/* The gaps between samples have an exponential distribution. */
	double wanted = -expm1(-size / ours);
	double offered = is_periodic ? MIN(size / theirs, 1) : -expm1(-size / theirs);

	return random_fraction() * offered < wanted ? MIN(wanted, offered) : 0;
}

static void JNICALL on_sample(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread, jobject object,
			      jclass class, jlong size)
{
	double chance = draw((double)size);

	(void)thread;
	if (chance == 0 || event_record_is_muted())
		return;

	struct weight weight = { 1 / chance, (double)size / chance };
	struct sample_header header = { .event = EVENT_ALLOC,
					.count = (uint32_t)random_round(weight.objects),
					.amount = random_round(weight.bytes) };

	/* Following an object may allocate one. */
	event_record_mute(true);
	header.serial = survivors_add(
		jni, (struct sampled_object){ object, (uint64_t)size, weight,
					      humongous_find(jvmti, object, (uint64_t)size) });
	event_record_own(jvmti, jni, header, class);
	event_record_mute(false);
	bytes_since_wake += header.amount;
}

static void JNICALL on_pause_end(jvmtiEnv *jvmti)
{
	(void)jvmti;
	survivors_note_pause();
	/* A full heap is collected several times before the JVM gives up, and may be killed for it.
	 */
	if (is_urgent && bytes_since_wake >= URGENT_BYTES) {
		bytes_since_wake = 0;
		sampler_wake_consumer();
	}
}

/* ZGC has pages of their own for each age of its medium objects. See ZHeuristics. */
static void bound_medium_pages(struct survivors_bound *bound, uint64_t heap_bytes)
{
	uint64_t page = MIN(heap_bytes / Z_MEDIUM_PAGES_IN_HEAP, Z_LARGEST_MEDIUM_PAGE) ?: 1;

	page = UINT64_C(1) << (63 - __builtin_clzl(page));
	bound->paged_over = Z_LARGEST_SMALL_OBJECT;
	bound->paged_up_to = page / Z_OBJECTS_IN_PAGE;
	bound->pages = MAX(bound->bytes / page, 1);
}

/* A minor collection of ZGC or Shenandoah takes a weak reference for a strong one. So does G1 for
 * a humongous object, if we cannot follow those by address. */
static void bound_survivors(int version)
{
	if (!hotspot_reached(HOTSPOT_TYPES))
		return;

	const uint64_t *flag = vmstructs_flag("MaxHeapSize", NULL), heap_bytes = flag ? *flag : 0;
	const char *const *mode = vmstructs_flag("ShenandoahGCMode", NULL);
	struct survivors_bound bound = { .bytes = heap_bytes / KEPT_SHARE };

	if (vmstructs_flag_is_on("UseZGC") &&
	    (version >= FIRST_WITH_ONLY_GENERATIONAL_ZGC || vmstructs_flag_is_on("ZGenerational")))
		bound_medium_pages(&bound, heap_bytes);
	else if (vmstructs_flag_is_on("UseG1GC") && !humongous_prepare())
		bound.least_size = SMALLEST_HUMONGOUS;
	else if (!vmstructs_flag_is_on("UseShenandoahGC") || !mode ||
		 strcmp(*mode, "generational") != 0)
		return;
	survivors_set_bound(bound);
}

static void switch_sampler(JNIEnv *jni, uint64_t interval, int version)
{
	static struct env env = {
		.capabilities = CAN_GENERATE_SAMPLED_OBJECT_ALLOC_EVENTS |
				CAN_GENERATE_GARBAGE_COLLECTION_EVENTS,
		.listeners = { { .event = ENV_SAMPLED_OBJECT_ALLOC, .callback = on_sample },
			       { .event = JVMTI_EVENT_GARBAGE_COLLECTION_FINISH,
				 .callback = on_pause_end } },
	};

	if (interval == sampling_interval)
		return;
	bound_survivors(version);
	is_periodic = openj9_is_loaded();
	sampling_interval = interval;
	jvm_interval = jvm_interval_for(interval, version);
	if (!env_switch(&env, jni, interval > 0))
		log_line("no allocation samples: another agent has the JVM's heap sampler");
	else if (interval > 0)
		env_set_heap_sampling_interval(&env, (jint)jvm_interval);
	else
		survivors_forget_all(jni);
}

static uint64_t run_job(JNIEnv *jni, const struct jvm_job_config *config)
{
	switch_sampler(jni, config->is_on ? config->interval : 0, config->jdk);
	collection_serve(jni);
	survivors_sweep(jni);
	return config->is_on ? SWEEP_PERIOD : THREAD_FOR_EVER;
}

static int configure(struct track *track, const struct sampling *config, struct error *error)
{
	struct live *live = track->state;

	(void)error;
	is_urgent = config->is_urgent;
	live->slots = SURVIVORS_SLOTS;
	live->weigh = survivors_weigh;
	return 0;
}

static void note_collection(struct track *track, struct writer *comments)
{
	(void)track;
	if (survivors_have_seen_collection())
		track_comment(comments, "garbage", "collected");
}

/* Most of what no collection has examined is garbage, so it gets no stacks. */
static void add_levels(struct track *track)
{
	live_add_levels(track);
	live_add_level(track,
		       (struct row){ .stack = naming_marked_stack(&track->consumer->naming,
								  "[not yet collected]") },
		       survivors_weigh_unexamined());
}

const struct source alloc_source = {
	.state_size = sizeof(struct live),
	.hides_leaf_stubs = true,
	.job = &(const struct jvm_job){ .run = run_job },
	.configure = configure,
	.added = live_note,
	.before_checkpoint = note_collection,
	.add_levels = add_levels,
	.carry = live_carry,
	.stop = live_clear,
};
