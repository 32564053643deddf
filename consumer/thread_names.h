/* thread_names.h - the name to put on a sample. Context: the consumer. */
#pragma once

#include "consumer/stack.h"

#include <sys/types.h>

/* The Java name that the walk read, else the last that one did, else what the sampler knows.
 * Valid until the next call. */
const char *thread_names_of(pid_t tid, const struct stack *stack);

/* Call it often: the kernel reuses thread ids, so names are kept for a short time only. */
void thread_names_expire(uint64_t now_ns);
