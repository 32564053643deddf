/* chunk.h - profiles that wait as bytes to be sent, and queues of them. Context: thread. */
#pragma once

#include "pprof/profile.h"

struct chunk {
	struct chunk *next;
	int64_t time_ns, duration_ns; /* as in profile_info */
	size_t size;
	unsigned char bytes[];
};

/* These give NULL when out of memory. A chunk is freed with free. */
struct chunk *chunk_new(size_t size, int64_t time_ns, int64_t duration_ns);
struct chunk *chunk_encode(struct profile *profile); /* as gzipped pprof */

/* A zeroed queue is empty. It owns its chunks. */
struct chunk_queue {
	struct chunk *oldest, *newest;
	size_t bytes;
};

void chunk_queue_add(struct chunk_queue *queue, struct chunk *chunk);
/* Hands over, or frees, the oldest chunk, of which there must be one. */
struct chunk *chunk_queue_take(struct chunk_queue *queue);
void chunk_queue_drop(struct chunk_queue *queue);
