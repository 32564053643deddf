/* siblings.h - holds the total of many short threads to their exact clocks.
 *
 * On a full machine a thread gets its turn just after a kernel tick, so one that lives for less
 * than a tick is seldom seen by any. It ends before that can be made up. So the difference passes
 * to its siblings: the threads with the same start routine and, but for digits, the same name.
 * Their first samples are weighted by it, as one thread's later samples would be: see cpu.h. */
#pragma once

#include "sampler/shared.h"

/* Context: thread, holding the table's lock. */
void siblings_forget(void);
/* Context: the thread that ends, holding the table's lock. */
void siblings_leave(struct thread *thread);

struct inheritance {
	int64_t intervals; /* negative if the ticks have seen too much of the siblings */
	bool is_tick_locked;
};

/* Context: signal, at a thread's first tick, which is worth `due` intervals by itself. */
struct inheritance siblings_inherit(const struct thread *thread, int64_t due);
