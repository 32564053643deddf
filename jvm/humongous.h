/* humongous.h - follows G1's largest objects by their address.
 *
 * G1 frees a dead one at the next young collection, unless a weak reference points at it. Each
 * begins a region and never moves, so it is alive for as long as that region starts with it. */
#pragma once

#include <jvmti.h>
#include <stdbool.h>
#include <stdint.h>

struct humongous {
	uintptr_t address, mark;
};

/* Context: our Java thread. False unless the collector is G1, and its regions can be read. */
bool humongous_prepare(void);

/* Context: the thread that allocated it. The address is zero if it is no such object. */
struct humongous humongous_find(jvmtiEnv *jvmti, jobject object, uint64_t size);

/* Context: any thread. */
bool humongous_is_alive(const struct humongous *object);
