#include "walker/hotspot/lock_owners.h"

#include "walker/hotspot/heap.h"
#include "walker/hotspot/layout.h"
#include "walker/hotspot/object_class.h"
#include "walker/hotspot/peek.h"
#include "walker/hotspot/vmstructs.h"
#include "walker/walk.h"

#define LOCKS "Ljava/util/concurrent/locks/"

enum {
	/* In place of a monitor's owner: whoever has the object on its lock stack. */
	ANONYMOUS_OWNER = 1,
	DEFLATER = 2,
	LOCK_STACK_SIZE = 8,
	WAITER_MONITOR_SLOT = 4, /* in an ObjectWaiter */
	STATUS_BLOCKED = 0x401,	 /* as JVMTI's states */
	THREAD_IN_NATIVE = 4,	 /* of the VM's enum JavaThreadState */
	MAX_CLASS_DEPTH = 8,
	FIRST_JDK_WITH_WEAK_MONITORS = 16,
};

/* Offsets are -1 for what this VM lacks. */
static struct {
	struct lock_fields java;
	int pending, waiting, state, lock_stack, lock_stack_base; /* of a thread */
	int object, owner, stack_locker;			  /* of a monitor */
	/* Injected fields, which are looked for at their first use. */
	_Atomic int waiter, frozen_locks;
} vm;

void lock_owners_prepare(const struct lock_fields *fields)
{
	vm.java = *fields;
	vm.pending = vmstructs_offset(
		"JavaThread::_current_pending_monitor Thread::_current_pending_monitor");
	vm.waiting = vmstructs_offset(
		"JavaThread::_current_waiting_monitor Thread::_current_waiting_monitor");
	vm.state = vmstructs_offset("JavaThread::_thread_state");
	vm.lock_stack = vmstructs_offset("JavaThread::_lock_stack");
	vm.lock_stack_base = vmstructs_offset("LockStack::_base[0]");
	vm.object = vmstructs_offset("ObjectMonitor::_object");
	vm.owner = vmstructs_offset("ObjectMonitor::_owner");
	vm.stack_locker = vmstructs_offset("ObjectMonitor::_stack_locker");
	object_class_prepare();
}

static bool is_ready(void)
{
	return hotspot_reached(HOTSPOT_OBJECTS) && vm.java.blocker && vm.java.owner &&
	       (vm.pending | vm.waiting | vm.object | vm.owner | vm.state) >= 0;
}

static int injected_field(struct guard *guard, _Atomic int *known, uintptr_t object,
			  const char *name)
{
	if (!*known && object > HEAP_STALE)
		*known = object_class_injected_field(guard, object_class_of(guard, object), name);
	return *known;
}

static uintptr_t object_of(struct guard *guard, uintptr_t monitor)
{
	uintptr_t slot = monitor + vm.object;

	return heap_root(guard, hotspot.version >= FIRST_JDK_WITH_WEAK_MONITORS ? peek(guard, slot)
										: slot);
}

/* From JDK 24 an owner is a thread's id. Before, it is the thread, or an address in its stack. */
static struct lock_hold hold_on_monitor(struct guard *guard, uintptr_t monitor)
{
	uintptr_t owner = peek(guard, monitor + vm.owner);
	struct lock_hold hold = { monitor + vm.owner, (uint32_t)owner, .monitor = monitor };

	if (!owner || owner == DEFLATER)
		return (struct lock_hold){ .monitor = monitor };
	if (hotspot.thread.java_id > 0 && owner != ANONYMOUS_OWNER)
		hold.java_id = owner;
	else if (owner != ANONYMOUS_OWNER)
		hold.java_thread = owner;
	return hold;
}

static struct lock_hold hold_on_ownable(struct guard *guard, uintptr_t lock)
{
	uintptr_t word = lock + vm.java.owner;
	uint32_t value = peek_u32(guard, word);
	uintptr_t owner = heap_field(guard, lock, vm.java.owner);

	if (lock <= HEAP_STALE || owner <= HEAP_STALE || value != peek_u32(guard, word))
		return (struct lock_hold){ 0 };
	return (struct lock_hold){ word, value,
				   .java_id = peek(guard, owner + hotspot.heap.thread_id),
				   .java_thread = peek(guard, owner + vm.java.vm_thread) };
}

static bool starts_with(const char *text, const char *start)
{
	return strncmp(text, start, strlen(start)) == 0;
}

/* A semaphore's and a latch's queues can have an owner too, but never do. */
static void classify(struct guard *guard, uintptr_t blocker, struct awaited *awaited,
		     const char *signature)
{
	uintptr_t klass = object_class_of(guard, blocker);
	char name[AWAITED_SIGNATURE_SIZE];
	bool is_ownable = false;

	for (int depth = 0; klass && !is_ownable && depth < MAX_CLASS_DEPTH; depth++) {
		klass = object_class_parent(guard, klass);
		object_class_signature(guard, klass, name, sizeof(name));
		is_ownable = strcmp(name, LOCKS "AbstractOwnableSynchronizer;") == 0;
	}
	if (is_ownable)
		awaited->hold = hold_on_ownable(guard, blocker);
	awaited->is_lock = awaited->hold.word || starts_with(signature, LOCKS "Reentrant") ||
			   starts_with(signature, LOCKS "StampedLock");
	awaited->kind = is_ownable && awaited->is_lock ? AWAITED_OWNABLE : AWAITED_OTHER;
}

static uintptr_t thread_object(struct guard *guard, uintptr_t thread)
{
	return heap_thread_object(guard, thread, hotspot.thread.virtual_object > 0);
}

static bool has_been_notified(struct guard *guard, uintptr_t thread)
{
	uintptr_t object = heap_thread_object(guard, thread, false);

	if (vm.java.holder)
		object = heap_field(guard, object, vm.java.holder);
	return object > HEAP_STALE && peek_u32(guard, object + vm.java.status) == STATUS_BLOCKED;
}

/* An unmounted thread stands in a monitor's queue from JDK 24. */
static uintptr_t monitor_of_unmounted(struct guard *guard, uintptr_t object)
{
	int offset = hotspot.thread.java_id > 0
			     ? injected_field(guard, &vm.waiter, object, "objectWaiter")
			     : 0;
	uintptr_t waiter = offset && object > HEAP_STALE ? peek(guard, object + offset) : 0;

	return waiter ? peek_slot(guard, waiter, WAITER_MONITOR_SLOT) : 0;
}

bool lock_owners_find_awaited(struct guard *guard, uintptr_t thread, uintptr_t slot,
			      struct awaited *awaited, char signature[AWAITED_SIGNATURE_SIZE])
{
	*awaited = (struct awaited){ 0 };
	*signature = '\0';
	if (!is_ready() || !(thread | slot))
		return true;

	uint64_t epoch = heap_epoch();
	uintptr_t own = thread ? thread_object(guard, thread) : heap_root(guard, slot);
	uintptr_t entered =
		thread ? peek(guard, thread + vm.pending) : monitor_of_unmounted(guard, own);
	uintptr_t monitor = entered ?: thread ? peek(guard, thread + vm.waiting) : 0;
	uintptr_t object =
		monitor ? object_of(guard, monitor) : heap_field(guard, own, vm.java.blocker);

	if (object > HEAP_STALE)
		object_class_signature(guard, object_class_of(guard, object), signature,
				       AWAITED_SIGNATURE_SIZE);
	if (monitor) {
		*awaited = (struct awaited){ entered ? AWAITED_MONITOR : AWAITED_NOTIFY,
					     .hold.monitor = monitor };
		lock_owners_renew(guard, thread, awaited);
	} else if (*signature) {
		classify(guard, object, awaited, signature);
	}
	if (heap_unmoved(epoch) && object != HEAP_STALE)
		return true;
	*signature = '\0';
	if (!monitor)
		*awaited = (struct awaited){ 0 };
	return false;
}

void lock_owners_renew(struct guard *guard, uintptr_t thread, struct awaited *awaited)
{
	uint64_t epoch = heap_epoch();

	if (awaited->kind == AWAITED_NOTIFY && has_been_notified(guard, thread) &&
	    heap_unmoved(epoch))
		awaited->kind = AWAITED_MONITOR;
	if (awaited->kind == AWAITED_MONITOR) {
		awaited->is_lock = true;
		awaited->hold = hold_on_monitor(guard, awaited->hold.monitor);
	} else if (awaited->kind == AWAITED_OWNABLE) {
		struct lock_hold hold = hold_on_ownable(
			guard, heap_field(guard, thread_object(guard, thread), vm.java.blocker));

		/* No lock changes hands during a collection. */
		if (heap_unmoved(epoch))
			awaited->hold = hold;
	}
}

static bool has_on_stack(struct guard *guard, uintptr_t thread, uintptr_t address)
{
	return peek(guard, thread + hotspot.thread.stack_base) - address - 1 <
	       peek(guard, thread + hotspot.thread.stack_size);
}

/* The top of a lock stack is an offset from the thread. */
static bool has_on_lock_stack(struct guard *guard, uintptr_t thread, uintptr_t object)
{
	uintptr_t base = thread + vm.lock_stack + vm.lock_stack_base;
	uintptr_t top = thread + peek_u32(guard, thread + vm.lock_stack);

	for (int i = 0; i < LOCK_STACK_SIZE && base + i * sizeof(uintptr_t) < top; i++)
		if (peek_slot(guard, base, i) == object)
			return object > HEAP_STALE;
	return false;
}

static bool has_hold(struct guard *guard, uintptr_t thread, const struct lock_hold *hold)
{
	if (hold->java_id)
		return walk_sleepers_id(&(struct sleeper){
			       .java_thread = thread, .copies = guard->copies }) == hold->java_id;
	if (hold->java_thread)
		return thread == hold->java_thread ||
		       has_on_stack(guard, thread, hold->java_thread);
	return (vm.stack_locker >= 0 &&
		has_on_stack(guard, thread, peek(guard, hold->monitor + vm.stack_locker))) ||
	       (vm.lock_stack >= 0 &&
		has_on_lock_stack(guard, thread, object_of(guard, hold->monitor)));
}

uintptr_t lock_owners_find_holder(struct thread_list *list, const struct lock_hold *hold,
				  uintptr_t likely)
{
	struct guard guard = guard_for_other_thread(&list->copies);

	/* A platform thread's object names its VM thread, whatever that carries. */
	if (hold->java_id && hold->java_thread)
		return hold->java_thread;
	if (likely && has_hold(&guard, likely, hold))
		return likely;
	thread_list_update(list);
	map_for_each(entry, &list->by_tid)
		if (has_hold(&guard, (uintptr_t)entry->value, hold))
			return (uintptr_t)entry->value;
	return 0;
}

/* A frozen lock stack is at the start of the chunk's own. A collection may have changed its
 * references to the form that the heap has. */
bool lock_owners_is_frozen_in(struct guard *guard, const struct lock_hold *hold, uintptr_t slot)
{
	if (!hold->monitor || !hotspot.heap.chunk_stack || !hotspot.heap.virtual_continuation)
		return false;

	uint64_t epoch = heap_epoch();
	uintptr_t chunk = heap_field(
		guard, heap_field(guard, heap_root(guard, slot), hotspot.heap.virtual_continuation),
		hotspot.heap.tail);
	int in_chunk = injected_field(guard, &vm.frozen_locks, chunk, "lockStackSize");
	int count = in_chunk && chunk > HEAP_STALE ? peek_u8(guard, chunk + in_chunk) : 0;
	uintptr_t object = object_of(guard, hold->monitor);

	for (int i = 0; object > HEAP_STALE && i < count && i < LOCK_STACK_SIZE; i++) {
		int offset = hotspot.heap.chunk_stack + i * (int)sizeof(uintptr_t);

		if (peek(guard, chunk + offset) == object ||
		    heap_field(guard, chunk, offset) == object)
			return heap_unmoved(epoch);
	}
	return false;
}

bool lock_owners_is_in_vm(struct guard *guard, uintptr_t thread)
{
	return thread && is_ready() && peek_u32(guard, thread + vm.state) != THREAD_IN_NATIVE &&
	       peek(guard, thread + hotspot.thread.anchor + hotspot.anchor.sp);
}

bool lock_owners_is_carrying(struct guard *guard, uintptr_t thread)
{
	return thread && is_ready() && hotspot.thread.continuation_entry > 0 &&
	       peek(guard, thread + hotspot.thread.continuation_entry);
}
