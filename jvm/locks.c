#include "jvm/locks.h"

#include "jvm/lookup.h"
#include "platform/base/array.h"

#define LOCKS "java/util/concurrent/locks/"
/* clang-format off */
#define QUEUE(name) { LOCKS name, LOCKS name "$ConditionObject", "L" LOCKS name ";" }
/* clang-format on */

/* These may be held for reading, with no owner. */
static const char *const lock_names[] = {
	LOCKS "ReentrantLock$Sync",
	LOCKS "ReentrantReadWriteLock$Sync",
	LOCKS "StampedLock",
};

static const struct {
	const char *class, *condition, *type;
} queue_names[] = { QUEUE("AbstractQueuedSynchronizer"), QUEUE("AbstractQueuedLongSynchronizer") };

static struct {
	jclass locks[ARRAY_COUNT(lock_names)], ownable;
	struct queue {
		jclass condition;
		jfieldID lock;
		jmethodID is_queued;
	} queues[ARRAY_COUNT(queue_names)];
	jfieldID blocker, owner;
} java;

static void find_queues(JNIEnv *jni)
{
	for (size_t i = 0; i < ARRAY_COUNT(java.queues); i++) {
		struct queue *queue = &java.queues[i];

		queue->condition = lookup_lasting_class(jni, queue_names[i].condition);
		queue->lock = lookup_field(jni, queue->condition, "this$0", queue_names[i].type);
		queue->is_queued = lookup_method(jni, lookup_class(jni, queue_names[i].class),
						 "isQueued", "(Ljava/lang/Thread;)Z");
	}
}

bool locks_find_classes(JNIEnv *jni)
{
	if (java.owner)
		return true;
	for (size_t i = 0; i < ARRAY_COUNT(java.locks); i++) {
		java.locks[i] = lookup_lasting_class(jni, lock_names[i]);
		if (!java.locks[i])
			return false;
	}
	find_queues(jni);
	java.ownable = lookup_lasting_class(jni, LOCKS "AbstractOwnableSynchronizer");
	java.blocker = lookup_field(jni, lookup_class(jni, "java/lang/Thread"), "parkBlocker",
				    "Ljava/lang/Object;");
	if (java.blocker)
		java.owner = lookup_field(jni, java.ownable, "exclusiveOwnerThread",
					  "Ljava/lang/Thread;");
	return java.owner;
}

jobject locks_blocker(JNIEnv *jni, jthread thread)
{
	return java.owner ? (*jni)->GetObjectField(jni, thread, java.blocker) : NULL;
}

jobject locks_awaited(JNIEnv *jni, jthread thread)
{
	jobject blocker = locks_blocker(jni, thread);

	if (!blocker)
		return NULL;
	for (size_t i = 0; i < ARRAY_COUNT(java.locks); i++)
		if ((*jni)->IsInstanceOf(jni, blocker, java.locks[i]))
			return blocker;
	if ((*jni)->IsInstanceOf(jni, blocker, java.ownable) &&
	    (*jni)->GetObjectField(jni, blocker, java.owner))
		return blocker;
	return NULL;
}

jobject locks_awaited_again(JNIEnv *jni, jthread thread)
{
	jobject blocker = locks_blocker(jni, thread);

	for (size_t i = 0; blocker && i < ARRAY_COUNT(java.queues); i++) {
		const struct queue *queue = &java.queues[i];

		if (!queue->lock || !queue->is_queued ||
		    !(*jni)->IsInstanceOf(jni, blocker, queue->condition))
			continue;

		jobject lock = (*jni)->GetObjectField(jni, blocker, queue->lock);
		bool is_queued = (*jni)->GetObjectField(jni, lock, java.owner) &&
				 (*jni)->CallBooleanMethod(jni, lock, queue->is_queued, thread);

		return !lookup_threw(jni) && is_queued ? lock : NULL;
	}
	return NULL;
}
