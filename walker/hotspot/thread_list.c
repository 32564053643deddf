#include "walker/hotspot/thread_list.h"

#include "platform/base/hash.h"
#include "walker/hotspot/layout.h"
#include "walker/hotspot/peek.h"
#include "walker/openj9/layout.h"
#include "walker/openj9/threads.h"

#include <limits.h>
#include <unistd.h>

enum {
	MAX_LISTED = 1 << 17,
	MAX_ENV_DISTANCE = 64,
	MAX_THREAD_BYTES = 1 << 16,
	MONITOR_WAIT = 3, /* of the VM's enum ThreadState */
};

static bool is_array(void)
{
	return hotspot.list.elements >= 0;
}

/* `previous` is the one before `index`. Zero after the last. */
static uintptr_t listed_at(struct guard *guard, uintptr_t list, uint32_t index, uintptr_t previous)
{
	/* OpenJ9's are in a ring. */
	if (openj9_is_ready()) {
		uintptr_t next = index == 0 ? list : peek(guard, previous + openj9.thread_next);

		return index > 0 && next == list ? 0 : next;
	}
	if (!is_array())
		return index == 0 ? list : peek(guard, previous + hotspot.list.next);
	return index < peek_u32(guard, list + hotspot.list.length)
		       ? peek_slot(guard, peek(guard, list + hotspot.list.elements), (int)index)
		       : 0;
}

static pid_t tid_of(struct guard *guard, uintptr_t thread)
{
	if (openj9_is_ready())
		return openj9_tid_of(guard, thread);
	return (pid_t)peek_u32(guard,
			       peek(guard, thread + hotspot.list.os_thread) + hotspot.list.tid);
}

/* A new thread goes at the end of the array or the ring, or at the head of the links. */
static uint64_t version_of(struct guard *guard, uintptr_t list)
{
	if (openj9_is_ready())
		return hash_word(
			1, (uint64_t)tid_of(guard, peek(guard, list + openj9.thread_previous)));

	uint32_t newest = is_array() ? peek_u32(guard, list + hotspot.list.length) - 1 : 0;

	return hash_word(list, (uint64_t)tid_of(guard, listed_at(guard, list, newest, 0)));
}

/* The VM may free what is being read, so each answer is checked when it is used. */
static void read_list(struct thread_list *list, struct guard *guard, uintptr_t listed)
{
	uintptr_t thread = 0;

	map_clear(&list->by_tid);
	for (uint32_t i = 0; i < MAX_LISTED && (thread = listed_at(guard, listed, i, thread));
	     i++) {
		pid_t tid = tid_of(guard, thread);

		if (tid > 0)
			map_put(&list->by_tid, (uint64_t)tid, (void *)thread);
	}
}

static uintptr_t recall(const struct thread_list *list, struct guard *guard, pid_t tid)
{
	uintptr_t thread = (uintptr_t)map_get(&list->by_tid, (uint64_t)tid);

	return thread && tid_of(guard, thread) == tid &&
			       (openj9_is_ready() || peek(guard, thread + hotspot.thread.env) ==
							     hotspot.thread.jni_functions)
		       ? thread
		       : 0;
}

static bool has_tids(void)
{
	return openj9_is_ready() || (hotspot_reached(HOTSPOT_THREADS) &&
				     hotspot.list.os_thread >= 0 && hotspot.list.tid >= 0);
}

void thread_list_update(struct thread_list *list)
{
	if (!has_tids())
		return;

	struct guard guard = guard_for_other_thread(&list->copies);
	uintptr_t listed = peek(&guard, openj9_is_ready() ? openj9.vm + openj9.vm_main_thread
							  : hotspot.list.address);
	uint64_t version = version_of(&guard, listed);

	if (version != list->version)
		read_list(list, &guard, listed);
	list->version = version;
}

uintptr_t thread_list_find(struct thread_list *list, pid_t tid)
{
	if (!has_tids())
		return 0;

	struct guard guard = guard_for_other_thread(&list->copies);
	uintptr_t known = recall(list, &guard, tid);

	if (known)
		return known;
	thread_list_update(list);
	return recall(list, &guard, tid);
}

pid_t thread_list_tid(struct guard_copies *copies, uintptr_t thread)
{
	struct guard guard = guard_for_other_thread(copies);

	return thread && has_tids() ? tid_of(&guard, thread) : 0;
}

bool thread_list_is_blocked(struct guard_copies *copies, uintptr_t thread)
{
	struct guard guard = guard_for_other_thread(copies);

	if (thread && openj9_is_ready())
		return peek(&guard, thread + openj9.thread_flags) & openj9.is_blocked;
	return thread && hotspot.list.state >= 0 &&
	       peek_u32(&guard, peek(&guard, thread + hotspot.list.os_thread) +
					hotspot.list.state) == MONITOR_WAIT;
}

unsigned thread_list_count(unsigned most)
{
	struct guard guard = { 0 };
	uintptr_t list = peek(&guard, hotspot.list.address), thread = 0;
	unsigned count = 0;

	while (count < most && (thread = listed_at(&guard, list, count, thread)))
		count++;
	return count;
}

/* The JNI specification reserves the first four entries, and GetVersion comes next. */
static bool is_jni_table(struct guard *guard, uintptr_t table)
{
	return range_holds(hotspot.libjvm, table) &&
	       range_holds(hotspot.libjvm, peek_slot(guard, table, 4)) &&
	       !(peek_slot(guard, table, 0) | peek_slot(guard, table, 1) |
		 peek_slot(guard, table, 2) | peek_slot(guard, table, 3));
}

/* It follows the anchor closely. Zero if there is none. */
static uintptr_t find_env(struct guard *guard, uintptr_t thread)
{
	uintptr_t anchor = thread + hotspot.thread.anchor;

	for (uintptr_t env = anchor; env < anchor + MAX_ENV_DISTANCE; env += sizeof(uintptr_t))
		if (is_jni_table(guard, peek(guard, env)))
			return env;
	return 0;
}

bool thread_list_learn_from_caller(const void *jni)
{
	struct guard guard = { 0 };

	for (pthread_key_t key = 0; key < PTHREAD_KEYS_MAX; key++) {
		uintptr_t thread = (uintptr_t)pthread_getspecific(key);

		if (!thread || tid_of(&guard, thread) != gettid())
			continue;

		uintptr_t env = jni ? (uintptr_t)jni : find_env(&guard, thread);

		if (env - thread >= MAX_THREAD_BYTES)
			continue;
		hotspot.thread.key = key;
		hotspot.thread.env = (int)(env - thread);
		hotspot.thread.jni_functions = peek(&guard, env);
		return true;
	}
	return false;
}
