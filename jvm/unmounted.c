#include "jvm/unmounted.h"

#include "jvm/event_record.h"
#include "jvm/lookup.h"
#include "jvm/virtual.h"
#include "platform/os/clock.h"
#include "platform/os/pace.h"
#include "sampler/holds.h"

#include <sys/param.h>

enum {
	RECENT_HOLDERS = 32,
	/* Listings take about one part in this many of a CPU. */
	REST_FACTOR = 50,
};

static struct thread_list java_threads;

/* Completes the header of an unmounted thread's record, and names what it waits for. */
static void explain(JNIEnv *jni, jthread thread, jint state, struct sample_header *header,
		    char signature[AWAITED_SIGNATURE_SIZE])
{
	struct guard guard = guard_for_other_thread(&java_threads.copies);
	jobject global =
		state & JVMTI_THREAD_STATE_RUNNABLE ? NULL : (*jni)->NewGlobalRef(jni, thread);
	struct awaited awaited;

	header->flags |= global ? 0 : SAMPLE_FOR_CPU;
	lock_owners_find_awaited(&guard, 0, lookup_slot_of(global), &awaited, signature);
	(*jni)->DeleteGlobalRef(jni, global);
	if (!(state & JVMTI_THREAD_STATE_IN_OBJECT_WAIT))
		holds_want(&awaited, header);
}

static bool still_holds(void *context)
{
	struct guard guard = guard_for_other_thread(&java_threads.copies);

	return holds_goes_on(&guard, context);
}

/* The header has its values, or else the number of the thread's hold. */
static void record_thread(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread, struct sample_header header,
			  struct lock_hold *hold)
{
	char signature[AWAITED_SIGNATURE_SIZE];
	struct slots_copy copy = { 0 };
	jint state = 0;

	(*jvmti)->GetThreadState(jvmti, thread, &state);
	if (!(state & JVMTI_THREAD_STATE_ALIVE))
		return;
	header.event = EVENT_WALL;
	header.state = hold				     ? SAMPLE_STATE_HOLDER
		       : state & JVMTI_THREAD_STATE_RUNNABLE ? SAMPLE_STATE_RUNNING
		       : state & JVMTI_THREAD_STATE_BLOCKED_ON_MONITOR_ENTER
			       ? SAMPLE_STATE_BLOCKED
			       : SAMPLE_STATE_SLEEPING;
	explain(jni, thread, state, &header, signature);
	if (!hold)
		slots_copy(virtual_id_of(jni, thread), 0, EVENT_WALL, &copy);
	event_record_other(jvmti, jni, header,
			   &(struct other_thread){ thread, &copy, *signature ? signature : NULL,
						   hold ? still_holds : NULL, hold });
}

void unmounted_record(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread, struct sample_header header)
{
	record_thread(jvmti, jni, thread, header, NULL);
}

/* The holds whose threads are yet to be found. */
struct search {
	jvmtiEnv *jvmti;
	struct unmounted_hold holds[HOLDS];
	size_t count;
};

static bool has_hold(JNIEnv *jni, jthread thread, uint64_t id, const struct lock_hold *hold)
{
	if (hold->java_id)
		return hold->java_id == id;

	struct guard guard = guard_for_other_thread(&java_threads.copies);
	jobject global = (*jni)->NewGlobalRef(jni, thread);
	bool has = global && lock_owners_is_frozen_in(&guard, hold, lookup_slot_of(global));

	(*jni)->DeleteGlobalRef(jni, global);
	return has;
}

/* True if it is one of the holders. */
static bool record_if_holder(JNIEnv *jni, jthread thread, struct search *search)
{
	uint64_t id = virtual_id_of(jni, thread);
	size_t before = search->count;

	for (size_t i = search->count; i-- > 0;) {
		struct unmounted_hold *hold = &search->holds[i];

		if (!has_hold(jni, thread, id, &hold->lock))
			continue;
		if (virtual_is_unmounted(jni, thread))
			record_thread(search->jvmti, jni, thread,
				      (struct sample_header){ .hold = hold->number }, &hold->lock);
		*hold = search->holds[--search->count];
	}
	return search->count < before;
}

/* The latest holders that a listing has found. */
static struct {
	jweak threads[RECENT_HOLDERS];
	size_t count;
	struct pace pace; /* of listings */
	uint64_t due_ns;
} holders;

static void search_thread(JNIEnv *jni, jthread thread, void *search)
{
	if (!((struct search *)search)->count || !record_if_holder(jni, thread, search))
		return;

	jweak *place = &holders.threads[holders.count++ % RECENT_HOLDERS];

	if (*place)
		(*jni)->DeleteWeakGlobalRef(jni, *place);
	*place = (*jni)->NewWeakGlobalRef(jni, thread);
}

static void try_thread(JNIEnv *jni, jthread local, struct search *search)
{
	if (!local)
		return;
	record_if_holder(jni, local, search);
	(*jni)->DeleteLocalRef(jni, local);
}

/* Only an id is known of each. Listing all threads is the last resort, and has its own bound. */
void unmounted_sample_holders(jvmtiEnv *jvmti, JNIEnv *jni, uint64_t interval_ns)
{
	struct search search;

	holds_sample(&java_threads, NULL);
	search.jvmti = jvmti;
	search.count = holds_take_unmounted(search.holds);
	for (size_t i = search.count; i-- > 0;)
		if (i < search.count && search.holds[i].lock.java_id)
			try_thread(jni,
				   virtual_in_span(jni, slots_of(search.holds[i].lock.java_id)),
				   &search);
	for (size_t i = 0; search.count && i < MIN(holders.count, RECENT_HOLDERS); i++)
		try_thread(jni, (*jni)->NewLocalRef(jni, holders.threads[i]), &search);
	if (!search.count || clock_ns(CLOCK_MONOTONIC) < holders.due_ns)
		return;
	pace_begin(&holders.pace);
	virtual_for_each(jni, search_thread, &search);
	holders.due_ns =
		pace_end(&holders.pace, interval_ns / 2, REST_FACTOR) + clock_ns(CLOCK_MONOTONIC);
}
