#include "jvm/survivors.h"

#include "jvm/lookup.h"
#include "platform/os/random.h"

#include <pthread.h>
#include <stdatomic.h>

enum {
	RIVALS = 8,
	/* The first slots are for sentinels, which weigh nothing and must get in when all is full.
	 */
	SENTINEL_SLOTS = 64,
};

struct survivor {
	jweak object; /* NULL: the slot is free */
	uint32_t ticket;
	uint32_t age; /* one more than the pauses before its birth */
	struct weight weight;
};

/* Never held across a call into the JVM, which may stop at a safepoint. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct survivor slots[SURVIVORS_SLOTS];
static uint16_t freed[SURVIVORS_SLOTS];
static size_t freed_count, used_count = SENTINEL_SLOTS;
static const struct survivor *being_swept;
static uint32_t collected_age;

static _Atomic uint32_t current_age = 1, sentinel_age;

/* NULL if all are taken. */
static struct survivor *free_slot(void)
{
	if (freed_count > 0)
		return &slots[freed[--freed_count]];
	if (used_count == SURVIVORS_SLOTS)
		return NULL;
	slots[used_count].ticket = (uint32_t)used_count;
	return &slots[used_count++];
}

static struct survivor *lightest_rival(void)
{
	struct survivor *lightest = NULL;

	for (size_t tried = 0; tried < RIVALS || !lightest; tried++) {
		struct survivor *rival = &slots[(size_t)(random_fraction() * SURVIVORS_SLOTS)];

		if (rival != being_swept && rival->weight.bytes > 0 &&
		    (!lightest || rival->weight.bytes < lightest->weight.bytes))
			lightest = rival;
	}
	return lightest;
}

/* Returns the ticket, and leaves in `*object` the reference that is left over, if any. */
static uint32_t insert(jweak *object, uint32_t age, struct weight weight)
{
	struct survivor *slot = weight.bytes > 0 ? free_slot() : &slots[age % SENTINEL_SLOTS];

	if (slot && slot == being_swept)
		return 0;
	if (!slot) {
		slot = lightest_rival();
		if (!weight_duel(&weight, &slot->weight))
			return 0;
	}

	jweak displaced = slot->object;
	uint32_t ticket = slot->ticket + SURVIVORS_SLOTS ?: SURVIVORS_SLOTS;

	*slot = (struct survivor){ *object, ticket, age, weight };
	*object = displaced;
	return ticket;
}

static uint32_t follow(JNIEnv *jni, jobject object, uint32_t age, struct weight weight)
{
	jweak weak = (*jni)->NewWeakGlobalRef(jni, object);

	if (lookup_threw(jni) || !weak)
		return 0;
	pthread_mutex_lock(&lock);

	uint32_t ticket = insert(&weak, age, weight);

	pthread_mutex_unlock(&lock);
	if (weak)
		(*jni)->DeleteWeakGlobalRef(jni, weak);
	return ticket;
}

uint32_t survivors_add(JNIEnv *jni, jobject object, struct weight weight)
{
	uint32_t age = current_age;

	if ((*jni)->ExceptionCheck(jni))
		return 0;
	/* A program that only leaks has no deaths to show, so each age gets garbage of ours. */
	if (sentinel_age != age && atomic_exchange(&sentinel_age, age) != age) {
		jobject sentinel = (*jni)->NewByteArray(jni, 0);

		if (!lookup_threw(jni))
			follow(jni, sentinel, age, (struct weight){ 0 });
	}
	return follow(jni, object, age, weight);
}

void survivors_note_pause(void)
{
	current_age++;
}

static void vacate(struct survivor *slot)
{
	slot->object = NULL;
	if (slot >= slots + SENTINEL_SLOTS)
		freed[freed_count++] = (uint16_t)(slot - slots);
}

/* Returns the youngest age among those it removed. */
static uint32_t remove_objects(JNIEnv *jni, bool only_dead)
{
	uint32_t youngest = 0;

	pthread_mutex_lock(&lock);
	for (struct survivor *slot = slots; slot < slots + used_count; slot++) {
		jweak object = slot->object;

		if (!object)
			continue;
		being_swept = slot;
		pthread_mutex_unlock(&lock);

		bool goes = !only_dead || (*jni)->IsSameObject(jni, object, NULL);

		if (goes)
			(*jni)->DeleteWeakGlobalRef(jni, object);
		pthread_mutex_lock(&lock);
		if (goes && slot->age > youngest)
			youngest = slot->age;
		if (goes)
			vacate(slot);
		being_swept = NULL;
	}
	pthread_mutex_unlock(&lock);
	return youngest;
}

void survivors_sweep(JNIEnv *jni)
{
	static uint32_t swept_age = 1;
	uint32_t age = current_age;

	if (age == swept_age)
		return;
	swept_age = age;

	uint32_t youngest = remove_objects(jni, true);

	/* After a pause in mid-sweep, the slots already passed hold garbage of the newest age. */
	if (youngest >= age)
		youngest = age - 1;
	pthread_mutex_lock(&lock);
	if (youngest > collected_age)
		collected_age = youngest;
	pthread_mutex_unlock(&lock);
}

void survivors_forget_all(JNIEnv *jni)
{
	remove_objects(jni, false);
	/* Pauses go uncounted from here on. */
	current_age++;
}

bool survivors_have_seen_collection(void)
{
	pthread_mutex_lock(&lock);

	bool has_seen = collected_age > 0;

	pthread_mutex_unlock(&lock);
	return has_seen;
}

bool survivors_weigh(uint32_t ticket, struct weight *in_use)
{
	const struct survivor *slot = &slots[ticket % SURVIVORS_SLOTS];

	pthread_mutex_lock(&lock);

	bool is_followed = slot->object && slot->ticket == ticket;

	*in_use = is_followed && slot->age <= collected_age ? slot->weight : (struct weight){ 0 };
	pthread_mutex_unlock(&lock);
	return is_followed;
}
