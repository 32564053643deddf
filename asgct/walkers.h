/* walkers.h - chooses what walks Java stacks, and chooses again when a VM rules one out. */
#pragma once

#include "sampler/sampler.h"

#include <jni.h>

/* Zeroed but for its sampler, it is off. */
struct walkers {
	struct sampler *sampler;
	struct sampler_config config;
	enum walker wanted, in_use;
	unsigned told; /* a bit for each walker whose trouble has been logged */
};

/* Context: any thread, for what the VM reports. */

/* Once, after any obstacle that is known at load has been reported. */
void walkers_connect(JavaVM *vm, bool running);
/* The direct walker cannot walk this VM. The first reason counts. */
void walkers_rule_out_direct(const char *reason);
/* OpenJ9's AsyncGetCallTrace loses the middle of many stacks, and does not say so. */
void walkers_avoid_asgct(void);
/* The direct walker's reason, or NULL. */
const char *walkers_direct_obstacle(void);
/* On the thread in question: its JNIEnv as it starts, and NULL as it ends. */
void walkers_set_own_env(JNIEnv *jni);

/* Context: the consumer, for these two. */

/* As sampler_configure, which it calls. */
int walkers_configure(struct walkers *walkers, const struct sampler_config *config,
		      enum walker wanted, struct error *error);
/* Call in each of the consumer's rounds. */
void walkers_maintain(struct walkers *walkers);
