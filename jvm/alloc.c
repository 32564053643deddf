#include "jvm/alloc.h"

#include "base/log.h"
#include "base/random.h"
#include "jvm/env.h"
#include "jvm/event_record.h"
#include "jvm/survivors.h"

#include <math.h>
#include <stdatomic.h>

static _Atomic uint64_t sampling_interval;

/* The JVM draws the gaps between samples from an exponential distribution, which gives an object
 * this chance. Weighing it by the inverse makes the sums unbiased at every size. */
static struct weight weight_of(double size, double interval)
{
	double chance = -expm1(-size / interval);

	return (struct weight){ 1 / chance, size / chance };
}

static void JNICALL on_sample(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread, jobject object,
			      jclass class, jlong size)
{
	uint64_t interval = sampling_interval;

	(void)thread;
	if (!interval || size <= 0 || event_record_is_muted)
		return;

	struct weight weight = weight_of((double)size, (double)interval);
	struct sample_header header = { .event = EVENT_ALLOC,
					.count = (uint32_t)random_round(weight.objects),
					.amount = random_round(weight.bytes) };

	/* Following an object may allocate one. */
	event_record_is_muted = true;
	header.serial = survivors_add(jni, object, weight);
	event_record_own(jvmti, jni, header, class);
	event_record_is_muted = false;
}

static void JNICALL on_pause_end(jvmtiEnv *jvmti)
{
	(void)jvmti;
	survivors_note_pause();
}

void alloc_switch(JNIEnv *jni, uint64_t interval)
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
	sampling_interval = interval;
	if (!env_switch(&env, jni, interval > 0))
		log_line("no allocation samples: another agent has the JVM's heap sampler");
	else if (interval > 0)
		env_set_heap_sampling_interval(&env, (jint)interval);
	else
		survivors_forget_all(jni);
}
