#include "agent/net/chunk.h"

#include "pprof/codec.h"

#include <stdlib.h>
#include <string.h>

struct chunk *chunk_new(size_t size, int64_t time_ns, int64_t duration_ns)
{
	struct chunk *chunk = malloc(sizeof(*chunk) + size);

	if (chunk)
		*chunk = (struct chunk){ .time_ns = time_ns,
					 .duration_ns = duration_ns,
					 .size = size };
	return chunk;
}

struct chunk *chunk_encode(struct profile *profile)
{
	const struct profile_info *info = profile_info(profile);
	struct writer out = { 0 };
	struct error error;
	struct chunk *chunk = pprof_write(profile, &out, true, &error)
				      ? NULL
				      : chunk_new(out.size, info->time_ns, info->duration_ns);

	if (chunk)
		memcpy(chunk->bytes, out.bytes, out.size);
	writer_close(&out);
	return chunk;
}

void chunk_queue_add(struct chunk_queue *queue, struct chunk *chunk)
{
	chunk->next = NULL;
	*(queue->oldest ? &queue->newest->next : &queue->oldest) = chunk;
	queue->newest = chunk;
	queue->bytes += sizeof(*chunk) + chunk->size;
}

struct chunk *chunk_queue_take(struct chunk_queue *queue)
{
	struct chunk *chunk = queue->oldest;

	queue->oldest = chunk->next;
	queue->bytes -= sizeof(*chunk) + chunk->size;
	return chunk;
}

void chunk_queue_drop(struct chunk_queue *queue)
{
	free(chunk_queue_take(queue));
}
