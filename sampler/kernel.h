/* kernel.h - kernel stacks, from perf events that only record.
 *
 * An event on a thread taxes each of its context switches, and one on a CPU does not. So by default
 * there is a ring for each CPU on which this process has lately spent time in the kernel. */
#pragma once

#include "sampler/shared.h"

/* Context: the consumer, for these four. */

/* Of a thread on any CPU (-1), or of any thread (-1) on a CPU. NULL if that is refused. */
struct perf_event_mmap_page *kernel_ring_open(pid_t tid, int cpu);
/* Leaves NULL. */
void kernel_ring_close(struct perf_event_mmap_page *_Atomic *ring);

/* Opens the CPUs' rings that handlers have asked for, and closes those that they have not used. */
void kernel_tend(struct kernel *kernel, uint64_t now_ns);
void kernel_stop(struct kernel *kernel);

/* Context: signal, holding a ring claim. Adds the latest kernel stack that the thread recorded in
 * the same call or fault: at the same instruction and stack pointer, with the same first argument.
 */
void kernel_put_frames(const struct thread *thread, const ucontext_t *context, struct trace *trace);
