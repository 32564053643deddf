#include "jvm/klass.h"

#include "jvm/lookup.h"
#include "walker/hotspot/heap.h"
#include "walker/hotspot/method.h"
#include "walker/hotspot/peek.h"
#include "walker/hotspot/vmstructs.h"

enum {
	MAX_TRIES = 100
};

uintptr_t klass_of(JNIEnv *jni, jclass class)
{
	struct guard guard = { 0 };

	for (unsigned i = 0; class && i < MAX_TRIES; i++) {
		/* This waits for a pause to end, and has a concurrent collector move the object. */
		jobject mirror = (*jni)->NewGlobalRef(jni, class);
		uint64_t epoch = heap_epoch();
		uintptr_t object = heap_root(&guard, lookup_slot_of(mirror));
		uintptr_t klass = peek(&guard, object + hotspot.pool.in_mirror);
		bool is_sound = object > HEAP_STALE && heap_unmoved(epoch);

		(*jni)->DeleteGlobalRef(jni, mirror);
		if (is_sound)
			return klass;
	}
	return 0;
}

uintptr_t klass_find_method(uintptr_t klass, const char *name)
{
	struct guard guard = { 0 };
	uintptr_t array = peek(&guard, klass + vmstructs_offset("InstanceKlass::_methods"));
	uintptr_t methods = array + vmstructs_offset("Array<Method*>::_data");

	/* The array starts with its length. */
	for (int i = 0, count = peek_u16(&guard, array); i < count; i++)
		if (method_is_named(&guard, peek_slot(&guard, methods, i), name))
			return peek_slot(&guard, methods, i);
	return 0;
}
