#include "asgct/polling.h"

#include "asgct/method_ids.h"
#include "asgct/references.h"
#include "platform/base/array.h"
#include "platform/base/hash.h"
#include "platform/os/clock.h"
#include "platform/os/log.h"
#include "sampler/record.h"

#include <string.h>
#include <sys/param.h>

#define SHORTEST_PAUSE MILLISECOND
#define PAUSE_WHEN_OFF (3600 * SECOND)

enum {
	/* Rounds are spaced out so that they take at most one part in this many of a CPU. */
	COST_RATIO = 20,
	MAX_WALL_THREADS = 32,
	/* JVMTI knows no kernel thread ids, so samples carry a name and an id above any real one.
	 */
	NO_TID = INT32_MAX,
};

struct round {
	jvmtiEnv *jvmti;
	JNIEnv *jni;
	struct polling_config config;
};

static struct {
	bool prepared, counting_cpu;
	jvmtiExtensionFunction get_virtual_thread;
	jvmtiFrameInfo *frames;
	size_t frame_capacity;
	uint64_t wall_counted_ns, process_cpu_ns;
	/* CPU time less samples. A thread's time may wait for a later round, so only the highest
	 * value so far is reported. */
	int64_t uncovered_ns, reported_ns;
	_Atomic uint64_t unsampled_ns;
} polling;

static void release(jvmtiEnv *jvmti, void *memory)
{
	(*jvmti)->Deallocate(jvmti, memory);
}

static jvmtiExtensionFunction find_extension(jvmtiEnv *jvmti, const char *id)
{
	jvmtiExtensionFunction found = NULL;
	jvmtiExtensionFunctionInfo *all;
	jint count;

	if ((*jvmti)->GetExtensionFunctions(jvmti, &count, &all) != JVMTI_ERROR_NONE)
		return NULL;
	for (jint i = 0; i < count; i++) {
		if (strcmp(all[i].id, id) == 0)
			found = all[i].func;
		for (jint k = 0; k < all[i].param_count; k++)
			release(jvmti, all[i].params[k].name);
		release(jvmti, all[i].params);
		release(jvmti, all[i].errors);
		release(jvmti, all[i].short_description);
		release(jvmti, all[i].id);
	}
	release(jvmti, all);
	return found;
}

static void prepare(jvmtiEnv *jvmti)
{
	/* can_support_virtual_threads, by its number, as older headers lack its name. */
	enum {
		VIRTUAL_THREADS_BIT = 44
	};
	const union {
		uint64_t bits[2];
		jvmtiCapabilities capabilities;
	} virtual_threads = { .bits = { UINT64_C(1) << VIRTUAL_THREADS_BIT } };

	if ((*jvmti)->AddCapabilities(jvmti, &(jvmtiCapabilities){ .can_get_thread_cpu_time = 1 }))
		log_line("this JVM does not tell a thread's CPU time, so it is all [unsampled]");
	polling.get_virtual_thread =
		find_extension(jvmti, "com.sun.hotspot.functions.GetVirtualThread");
	if (polling.get_virtual_thread)
		(*jvmti)->AddCapabilities(jvmti, &virtual_threads.capabilities);
	polling.prepared = true;
}

/* The virtual thread that a thread carries, or else that thread. */
static jthread occupant_of(const struct round *round, jthread thread)
{
	jthread mounted = NULL;

	if (polling.get_virtual_thread)
		polling.get_virtual_thread(round->jvmti, thread, &mounted);
	return mounted ? mounted : thread;
}

static bool is_runnable(const struct round *round, jthread thread)
{
	jint state = 0;

	(*round->jvmti)->GetThreadState(round->jvmti, thread, &state);
	return state & JVMTI_THREAD_STATE_RUNNABLE;
}

/* For the caller to release. NULL if the thread has none. */
static char *name_of(const struct round *round, jthread thread)
{
	jvmtiThreadInfo info = { 0 };

	(*round->jvmti)->GetThreadInfo(round->jvmti, thread, &info);
	if (info.name && *info.name)
		return info.name;
	release(round->jvmti, info.name);
	return NULL;
}

/* False if the thread has ended. */
static bool take_sample(const struct round *round, jthread thread, jthread occupant,
			struct sample_header header)
{
	jvmtiEnv *jvmti = round->jvmti;
	struct record record;
	jint count;

	/* One more than asked for: the consumer cuts, and so knows that it had to. */
	if (!array_reserve(polling.frames, polling.frame_capacity, round->config.depth + 1) ||
	    (*jvmti)->GetStackTrace(jvmti, occupant, 0, (jint)round->config.depth + 1,
				    polling.frames, &count) != JVMTI_ERROR_NONE ||
	    count == 0)
		return false;
	method_ids_name_frames(jvmti, round->jni, polling.frames, (size_t)count);

	char *name = name_of(round, occupant) ?: name_of(round, thread);

	header.tid = NO_TID;
	if (record_begin(&record, &header, NULL)) {
		method_ids_put_thread_name(&record.trace, name);
		method_ids_put_frames(&record.trace, polling.frames, (size_t)count);
		record_commit(&record);
	}
	release(jvmti, name);
	return true;
}

/* A thread's JVMTI storage holds how much of its CPU time is in samples. Time waits there until
 * the thread is caught running: its stack while it waits says nothing of where the time went. */
static void poll_cpu(const struct round *round, jthread thread)
{
	jvmtiEnv *jvmti = round->jvmti;
	uint64_t interval_ns = round->config.cpu_interval_ns;
	void *counted;
	jlong cpu_ns;

	if ((*jvmti)->GetThreadCpuTime(jvmti, thread, &cpu_ns) != JVMTI_ERROR_NONE ||
	    (*jvmti)->GetThreadLocalStorage(jvmti, thread, &counted) != JVMTI_ERROR_NONE ||
	    cpu_ns < (jlong)counted)
		return;
	if (!polling.counting_cpu) {
		(*jvmti)->SetThreadLocalStorage(jvmti, thread, (void *)cpu_ns);
		return;
	}

	uint64_t intervals = ((uint64_t)cpu_ns - (uintptr_t)counted) / interval_ns;
	struct sample_header header = { .event = EVENT_CPU,
					.count = (uint32_t)intervals,
					.amount = intervals * interval_ns };
	jthread occupant = intervals ? occupant_of(round, thread) : NULL;

	if (occupant && is_runnable(round, occupant) &&
	    take_sample(round, thread, occupant, header)) {
		(*jvmti)->SetThreadLocalStorage(jvmti, thread,
						(void *)((uintptr_t)counted + header.amount));
		polling.uncovered_ns -= (int64_t)header.amount;
	}
}

static void poll_wall(const struct round *round, jthread thread, uint64_t intervals)
{
	jthread occupant = occupant_of(round, thread);
	struct sample_header header = { .event = EVENT_WALL,
					.state = is_runnable(round, occupant)
							 ? SAMPLE_STATE_RUNNING
							 : SAMPLE_STATE_SLEEPING,
					.count = (uint32_t)intervals,
					.amount = intervals * round->config.wall_interval_ns };

	take_sample(round, thread, occupant, header);
}

static uint64_t take_wall_intervals(uint64_t interval_ns)
{
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);

	if (!interval_ns || !polling.wall_counted_ns) {
		polling.wall_counted_ns = interval_ns ? now_ns : 0;
		return 0;
	}

	uint64_t intervals = (now_ns - polling.wall_counted_ns) / interval_ns;

	polling.wall_counted_ns += intervals * interval_ns;
	return intervals;
}

/* For wall time, each of a random few threads stands for `stride` of them. */
static void poll_threads(const struct round *round, uint64_t wall_intervals)
{
	JNIEnv *jni = round->jni;
	jthread *threads;
	jint count;

	if ((*round->jvmti)->GetAllThreads(round->jvmti, &count, &threads) != JVMTI_ERROR_NONE)
		return;
	references_expect(jni, count);

	uint64_t stride = (uint64_t)count / MAX_WALL_THREADS + 1;
	uint64_t chosen = hash_word(0, clock_ns(CLOCK_MONOTONIC)) % stride;

	for (jint i = 0; i < count && references_push(jni); i++) {
		if (round->config.cpu_interval_ns)
			poll_cpu(round, threads[i]);
		if (wall_intervals && (uint64_t)i % stride == chosen)
			poll_wall(round, threads[i], wall_intervals * stride);
		references_pop(jni);
	}
	release(round->jvmti, threads);
}

static void count_process_time(bool cpu_is_on, uint64_t cpu_ns)
{
	if (polling.counting_cpu && cpu_is_on)
		polling.uncovered_ns += (int64_t)(cpu_ns - polling.process_cpu_ns);
	else
		polling.uncovered_ns = polling.reported_ns;
	if (polling.uncovered_ns > polling.reported_ns) {
		polling.unsampled_ns += (uint64_t)(polling.uncovered_ns - polling.reported_ns);
		polling.reported_ns = polling.uncovered_ns;
	}
	polling.process_cpu_ns = cpu_ns;
	polling.counting_cpu = cpu_is_on;
}

uint64_t polling_round(jvmtiEnv *jvmti, JNIEnv *jni, struct polling_config config)
{
	const struct round round = { jvmti, jni, config };
	uint64_t pause = MIN(config.cpu_interval_ns ?: PAUSE_WHEN_OFF,
			     config.wall_interval_ns ?: PAUSE_WHEN_OFF);
	uint64_t own_cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	uint64_t process_cpu_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
	uint64_t wall_intervals = take_wall_intervals(config.wall_interval_ns);

	if ((config.cpu_interval_ns || wall_intervals) && references_push(jni)) {
		if (!polling.prepared)
			prepare(jvmti);
		poll_threads(&round, wall_intervals);
		references_pop(jni);
	}
	count_process_time(config.cpu_interval_ns != 0, process_cpu_ns);

	uint64_t cost_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) - own_cpu_ns;

	return clock_ns(CLOCK_MONOTONIC) + MAX(MAX(pause, SHORTEST_PAUSE), cost_ns * COST_RATIO);
}

uint64_t polling_take_unsampled_ns(void)
{
	return atomic_exchange(&polling.unsampled_ns, 0);
}
