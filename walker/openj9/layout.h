/* layout.h - what the walker knows of OpenJ9: offsets and constants from the JDK's own j9ddr.dat,
 * and addresses in the VM. It is written before `is_ready` is set, and only read after. */
#pragma once

#include "platform/base/error.h"
#include "walker/openj9/ddr.h"

#include <pthread.h>
#include <stdatomic.h>

enum {
	OPENJ9_MOST_I2J_RETURNS = 16,
};

extern struct openj9 {
	atomic_bool is_ready;
	pthread_key_t os_thread_key;
	uint32_t omr_thread_slot; /* in the OS thread */
	uintptr_t vm, call_in_pc, interpreter_loop;
	uintptr_t interpreter; /* in the assembly that calls the interpreter's loop */
	uintptr_t code_caches; /* their tree; zero with no JIT */
	uintptr_t i2j_returns[OPENJ9_MOST_I2J_RETURNS];
	/* Where a frame of that assembly has these, from its sp. */
	uint32_t entry_frame_size, entry_saved_fp;
	/* Offsets in objects; zero if unknown. */
	uint32_t thread_name, thread_id, string_value, string_coder;
	uint8_t reference_shift;
	bool has_compressed_references;

#define NEED(name, ...) uint32_t name;
#define MAYBE NEED
#define EITHER NEED
#include "walker/openj9/layout.def"
#undef EITHER
#undef MAYBE
#undef NEED
} openj9;

/* Context: any. Pairs with the store of `is_ready`. */
static inline bool openj9_is_ready(void)
{
	return atomic_load_explicit(&openj9.is_ready, memory_order_acquire);
}

/* Context: thread, for these two. */

int openj9_read_layout(struct ddr *ddr, struct error *error);
/* `thread` is the caller's J9VMThread, in a VM that has started. */
int openj9_read_vm(uintptr_t thread, struct error *error);
