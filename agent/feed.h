/* feed.h - shares the one sampler among any number of readers. Context: any thread.
 *
 * The sampler runs every event that some reader wants, at the shortest interval wanted. Each cut
 * goes to every reader, and joining and leaving both cut, so a reader gets exactly its own time. */
#pragma once

#include "consumer/consumer.h"

/* Called under the feed's lock: merge or encode, and leave disks and networks to your own thread.
 * The last reader to get a slice may keep it, and then returns true. */
typedef bool feed_slice_fn(enum event event, struct profile *slice, bool is_last, void *context);

struct feed_reader;

int feed_join(const struct sampling *wants, feed_slice_fn *on_slice, void *context,
	      struct feed_reader **reader, struct error *error);
/* Delivers everything sampled so far to every reader. */
void feed_cut(void);
/* Delivers the last slice, then frees the reader. */
void feed_leave(struct feed_reader *reader);

/* In the child of a fork: forgets the parent's readers. */
void feed_forked(void);
