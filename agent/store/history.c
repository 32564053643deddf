#include "agent/store/history.h"

#include "platform/os/clock.h"

#include <string.h>

#define FINE_SPAN_NS ((int64_t)(150 * SECOND))
#define COARSE_STEP_NS ((int64_t)(30 * SECOND))
#define COARSE_SPAN_NS ((int64_t)(3600 * SECOND))

static bool add_copy(struct chunk_queue *queue, const struct chunk *chunk)
{
	struct chunk *copy = chunk_new(chunk->size, chunk->time_ns, chunk->duration_ns);

	if (!copy)
		return false;
	memcpy(copy->bytes, chunk->bytes, chunk->size);
	chunk_queue_add(queue, copy);
	return true;
}

static bool exceeds(const struct chunk_queue *queue, size_t bytes, int64_t span_ns)
{
	return queue->oldest &&
	       (queue->bytes > bytes || queue->newest->time_ns - queue->oldest->time_ns > span_ns);
}

static void coarsen_oldest(struct history *history, size_t limit)
{
	struct chunk_queue *fine = &history->fine;
	int64_t end_ns = fine->oldest->time_ns + COARSE_STEP_NS;
	struct profile *merged = NULL;
	struct error error;

	while (fine->oldest && fine->oldest->time_ns < end_ns) {
		chunk_decode_onto(&merged, fine->oldest->bytes, fine->oldest->size, limit, &error);
		chunk_queue_drop(fine);
	}

	struct chunk *chunk = merged ? chunk_encode(merged) : NULL;

	if (chunk)
		chunk_queue_add(&history->coarse, chunk);
	profile_free(merged);
}

void history_add(struct history *history, const struct chunk *slice, size_t limit)
{
	add_copy(&history->fine, slice);
	while (exceeds(&history->fine, HISTORY_FINE_BYTES, FINE_SPAN_NS))
		coarsen_oldest(history, limit);
	while (exceeds(&history->coarse, HISTORY_COARSE_BYTES, COARSE_SPAN_NS))
		chunk_queue_drop(&history->coarse);
}

static bool copy_since(const struct chunk_queue *from, int64_t since_ns, bool partly,
		       struct chunk_queue *to)
{
	for (const struct chunk *chunk = from->oldest; chunk; chunk = chunk->next)
		if (chunk->time_ns + chunk->duration_ns / (partly ? 1 : 2) >= since_ns &&
		    !add_copy(to, chunk))
			return false;
	return true;
}

bool history_since(const struct history *history, int64_t since_ns, bool partly,
		   struct chunk_queue *chunks)
{
	return copy_since(&history->coarse, since_ns, partly, chunks) &&
	       copy_since(&history->fine, since_ns, partly, chunks);
}

void history_clear(struct history *history)
{
	chunk_queue_clear(&history->coarse);
	chunk_queue_clear(&history->fine);
}
