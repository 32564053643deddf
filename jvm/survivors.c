#include "jvm/survivors.h"

#include "jvm/lookup.h"
#include "platform/os/log.h"
#include "platform/os/random.h"

#include <inttypes.h>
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
	uint64_t kept_bytes; /* that count against the bound */
	bool keeps_page;
	struct humongous humongous;
};

/* In place of a reference. */
#define BY_ADDRESS ((jweak)1)

/* Never held across a call into the JVM, which may stop at a safepoint. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct survivor slots[SURVIVORS_SLOTS];
static uint16_t freed[SURVIVORS_SLOTS];
static size_t freed_count, used_count = SENTINEL_SLOTS;
static const struct survivor *being_swept;
static uint32_t collected_age;
static uint64_t kept_bytes;
static size_t kept_pages;
/* Set before any object is sampled. */
static struct survivors_bound bound = { .least_size = UINT64_MAX };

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

static void stop_counting(struct survivor *slot)
{
	kept_bytes -= slot->kept_bytes;
	kept_pages -= slot->keeps_page;
	slot->kept_bytes = 0;
	slot->keeps_page = false;
}

static void vacate(struct survivor *slot)
{
	stop_counting(slot);
	slot->object = NULL;
	if (slot >= slots + SENTINEL_SLOTS)
		freed[freed_count++] = (uint16_t)(slot - slots);
}

/* Returns the ticket, and leaves in `newcomer` the reference that is left over, if any. */
static uint32_t insert(struct survivor *newcomer)
{
	struct survivor *slot =
		newcomer->weight.bytes > 0 ? free_slot() : &slots[newcomer->age % SENTINEL_SLOTS];

	if (slot && slot == being_swept)
		return 0;
	if (!slot) {
		slot = lightest_rival();
		if (!weight_duel(&newcomer->weight, &slot->weight))
			return 0;
	}

	jweak displaced = slot->object;

	newcomer->ticket = slot->ticket + SURVIVORS_SLOTS ?: SURVIVORS_SLOTS;
	stop_counting(slot);
	kept_bytes += newcomer->kept_bytes;
	kept_pages += newcomer->keeps_page;
	*slot = *newcomer;
	newcomer->object = displaced;
	return slot->ticket;
}

static double kept_for_its_weight(const struct survivor *slot)
{
	return slot ? (double)slot->kept_bytes / slot->weight.bytes : 0;
}

/* The two that keep most for what they tell have a duel. Returns the loser's reference. */
static jweak make_room(void)
{
	struct survivor *first = NULL, *second = NULL;
	bool lacks_pages = kept_pages > bound.pages;

	for (struct survivor *slot = slots;
	     (lacks_pages || kept_bytes > bound.bytes) && slot < slots + used_count; slot++) {
		if (!slot->kept_bytes || (lacks_pages && !slot->keeps_page) ||
		    slot == being_swept || kept_for_its_weight(slot) <= kept_for_its_weight(second))
			continue;
		second = kept_for_its_weight(slot) > kept_for_its_weight(first) ? first : slot;
		first = second == slot ? first : slot;
	}
	if (!first || !second)
		return NULL;

	struct survivor *loser = weight_duel(&first->weight, &second->weight) ? second : first;
	jweak object = loser->object;

	vacate(loser);
	return object;
}

static void let_go(JNIEnv *jni, jweak object)
{
	if (object && object != BY_ADDRESS)
		(*jni)->DeleteWeakGlobalRef(jni, object);
}

static uint32_t follow(JNIEnv *jni, jobject object, struct survivor newcomer)
{
	newcomer.object =
		newcomer.humongous.address ? BY_ADDRESS : (*jni)->NewWeakGlobalRef(jni, object);
	if (lookup_threw(jni) || !newcomer.object)
		return 0;
	pthread_mutex_lock(&lock);

	uint32_t ticket = insert(&newcomer);

	for (jweak left = newcomer.object ?: make_room(); left; left = make_room()) {
		pthread_mutex_unlock(&lock);
		let_go(jni, left);
		pthread_mutex_lock(&lock);
	}
	pthread_mutex_unlock(&lock);
	return ticket;
}

void survivors_set_bound(struct survivors_bound wanted)
{
	bound = wanted;
}

uint32_t survivors_add(JNIEnv *jni, struct sampled_object sampled)
{
	static atomic_bool has_told;
	struct survivor newcomer = { .age = current_age,
				     sampled.weight,
				     .humongous = sampled.humongous };

	if ((*jni)->ExceptionCheck(jni))
		return 0;
	/* A program that only leaks has no deaths to show, so each age gets garbage of ours. */
	if (sentinel_age != newcomer.age &&
	    atomic_exchange(&sentinel_age, newcomer.age) != newcomer.age) {
		jobject sentinel = (*jni)->NewByteArray(jni, 0);

		if (!lookup_threw(jni))
			follow(jni, sentinel, (struct survivor){ .age = newcomer.age });
	}
	if (!sampled.humongous.address && sampled.size >= bound.least_size)
		newcomer.kept_bytes = sampled.size;
	newcomer.keeps_page = sampled.size > bound.paged_over && sampled.size <= bound.paged_up_to;
	if (newcomer.kept_bytes <= bound.bytes)
		return follow(jni, sampled.object, newcomer);
	if (!atomic_exchange(&has_told, true))
		log_line("objects over %" PRIu64
			 " KiB are left out of what is in use: following one "
			 "would keep this collector from freeing it",
			 bound.bytes >> 10);
	return 0;
}

void survivors_note_pause(void)
{
	current_age++;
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

		bool goes = !only_dead ||
			    (object == BY_ADDRESS ? !humongous_is_alive(&slot->humongous)
						  : (*jni)->IsSameObject(jni, object, NULL));

		if (goes)
			let_go(jni, object);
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
	/* What has survived that would be there without us. */
	for (struct survivor *slot = slots; kept_bytes && slot < slots + used_count; slot++)
		if (slot->age <= collected_age)
			stop_counting(slot);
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

struct weight survivors_weigh_unexamined(void)
{
	struct weight sum = { 0 };

	pthread_mutex_lock(&lock);
	for (const struct survivor *slot = slots; slot < slots + used_count; slot++) {
		if (slot->object && slot->age > collected_age) {
			sum.objects += slot->weight.objects;
			sum.bytes += slot->weight.bytes;
		}
	}
	pthread_mutex_unlock(&lock);
	return sum;
}
