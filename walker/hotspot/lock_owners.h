/* lock_owners.h - what a Java thread waits for, and who has it, read with no help from the VM.
 * Context: a thread that leaves the fault signals open. Any answer may be out of date at once. */
#pragma once

#include "walker/hotspot/thread_list.h"

/* Offsets in Java objects; zero for a field that is not there. */
struct lock_fields {
	int blocker, vm_thread, holder; /* in a Thread */
	int status;			/* in that or its holder */
	int owner;			/* in an AbstractOwnableSynchronizer */
};

/* Before HOTSPOT_OBJECTS is published. */
void lock_owners_prepare(const struct lock_fields *fields);

/* One thread's hold on one lock. It lasts while the 32 bits at `word` have the value. */
struct lock_hold {
	uintptr_t word; /* zero if there is none */
	uint32_t value;
	/* These lead to the holder, and are zero if they do not. */
	pid_t tid;
	uint64_t java_id;
	uintptr_t java_thread, monitor;
};

enum awaited_kind {
	AWAITED_NOTHING,
	AWAITED_OTHER, /* a semaphore, a future, a condition or the like */
	AWAITED_NOTIFY,
	AWAITED_MONITOR,
	AWAITED_OWNABLE,
	AWAITED_MUTEX,
};

struct awaited {
	enum awaited_kind kind;
	bool is_lock; /* which may have no one holder */
	struct lock_hold hold;
};

enum {
	AWAITED_SIGNATURE_SIZE = 256
};

/* For a VM's thread that sleeps, or else for the java.lang.Thread of an unmounted one, to which a
 * global reference has this slot. `signature` gets the class of what it waits for. False while a
 * collection hides that. */
bool lock_owners_find_awaited(struct guard *guard, uintptr_t thread, uintptr_t slot,
			      struct awaited *awaited, char signature[AWAITED_SIGNATURE_SIZE]);
/* The same thread has slept on, but the lock may have changed hands. */
void lock_owners_renew(struct guard *guard, uintptr_t thread, struct awaited *awaited);

/* The VM's thread that has the hold, or zero. It tries `likely` first. */
uintptr_t lock_owners_find_holder(struct thread_list *list, const struct lock_hold *hold,
				  uintptr_t likely);
/* For a hold that has no java_id: whether an unmounted thread has it. */
bool lock_owners_is_frozen_in(struct guard *guard, const struct lock_hold *hold, uintptr_t slot);

/* Whether it has called from Java into the VM, and not into native code. */
bool lock_owners_is_in_vm(struct guard *guard, uintptr_t thread);
/* Whether it runs a virtual thread. */
bool lock_owners_is_carrying(struct guard *guard, uintptr_t thread);
