/* pools.h - the constants of a file that is being written. Context: thread.
 *
 * Asking again gives the same key, so a file can be written twice: first only to measure it. */
#pragma once

#include "formats/jfr/wire.h"
#include "pprof/model.h"

/* async-profiler's keys, which tools count on. It gives CPU samples the first. */
enum jfr_thread_state {
	STATE_DEFAULT,
	STATE_RUNNABLE,
	STATE_SLEEPING,
};

/* A zeroed one is empty. Profiles must outlive it. */
struct jfr_pools {
	struct intern threads, stacks, functions, methods, classes, packages, symbols;
	uint32_t *method_keys; /* by function */
	size_t method_key_capacity;
	struct writer text;
	bool out_of_memory;
};

struct jfr_keys {
	uint32_t thread, stack, class; /* the class is 0 if there is none */
	bool is_parked;
};

/* With `may_have_class`, a leaf that names a class is taken off the stack. */
struct jfr_keys jfr_pools_add(struct jfr_pools *pools, const struct profile *profile,
			      uint32_t sample, bool may_have_class);
/* The checkpoint record without its size. */
void jfr_pools_write(struct jfr_pools *pools, struct writer *out);
void jfr_pools_clear(struct jfr_pools *pools);
