#include "consumer/inlining/listing.h"

#include "platform/base/array.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
	/* Far above what the compilers make. */
	MAX_BYTES = 1 << 20,
	MOST_BYTES_KEPT = 128 << 10,
	CHUNK_INSTRUCTIONS = 128,
};

static uint32_t size_of(const struct listing *listing)
{
	return (uint32_t)(listing->range.end - listing->range.start);
}

static struct instruction *new_instruction(struct listing *listing)
{
	size_t chunk = listing->count / CHUNK_INSTRUCTIONS;

	if (chunk == listing->chunk_count &&
	    array_reserve(listing->chunks, listing->chunk_capacity, chunk + 1) &&
	    (listing->chunks[chunk] = malloc(CHUNK_INSTRUCTIONS * sizeof(struct instruction))))
		listing->chunk_count++;
	return chunk < listing->chunk_count
		       ? &listing->chunks[chunk][listing->count++ % CHUNK_INSTRUCTIONS]
		       : NULL;
}

/* Patches and tables lie among the instructions. What is misread ends with the run, at a PcDesc. */
static bool decode_run(struct listing *listing, struct listing_run *run, uint32_t scope)
{
	struct instruction **link = &run->first, *last = NULL;

	for (uint32_t at = run->start; at < run->end; at = last->end, link = &last->next) {
		struct flow flow;

		if (!flow_decode(listing->bytes + at, &flow) || flow.length > run->end - at)
			flow = (struct flow){ .kind = FLOW_NEXT };
		if (!(*link = new_instruction(listing)))
			return false;
		**link =
			(struct instruction){ .start = at,
					      .end = flow.length ? at + flow.length : run->end,
					      .distance = flow.distance,
					      .kind = flow.kind,
					      .is_direct = flow.is_direct && flow.kind != FLOW_CALL,
					      .previous = last };
		last = *link;
	}
	if (last)
		last->scope = scope;
	return last;
}

static struct instruction *first_of_run(struct listing *listing, uint32_t offset)
{
	for (size_t i = listing->run_count; i-- > 0;)
		if (listing->runs[i].start <= offset && offset < listing->runs[i].end)
			return listing->runs[i].first;

	struct address_range range = listing->range;
	struct pc_desc after =
		pc_desc_from(listing->guard, &listing->descs, range.start + offset + 1);
	struct pc_desc before = pc_desc_at(listing->guard, &listing->descs,
					   (after.pc ? after.index : listing->descs.count) - 1);
	/* Once the VM has freed the method, its PcDescs may be in any order. */
	struct listing_run run = {
		.start = (uint32_t)(MIN(MAX(before.pc, range.start), range.start + offset) -
				    range.start),
		.end = (uint32_t)(MIN(after.pc ?: range.end, range.end) - range.start),
	};

	if (!array_reserve(listing->runs, listing->run_capacity, listing->run_count + 1) ||
	    !decode_run(listing, &run, after.pc <= range.end ? after.scope : 0)) {
		listing->has_failed = true;
		return NULL;
	}
	listing->runs[listing->run_count++] = run;
	return run.first;
}

struct instruction *listing_find(struct listing *listing, uint32_t offset)
{
	struct instruction *at = offset < size_of(listing) ? first_of_run(listing, offset) : NULL;

	while (at && at->end <= offset)
		at = at->next;
	return at;
}

struct instruction *listing_next(struct listing *listing, struct instruction *at)
{
	return at->next = at->next ?: listing_find(listing, at->end);
}

struct instruction *listing_previous(struct listing *listing, struct instruction *at)
{
	return at->previous = at->previous ?: listing_find(listing, at->start - 1);
}

struct instruction *listing_target(struct listing *listing, const struct instruction *at)
{
	uint32_t offset = at->end + (uint32_t)at->distance;
	struct instruction *target = at->is_direct ? listing_find(listing, offset) : NULL;

	return target && target->start == offset ? target : NULL;
}

static void keep_guess(uint32_t end, uint32_t target, void *context)
{
	struct listing *listing = context;

	if (array_reserve(listing->guesses, listing->guess_capacity, listing->guess_count + 1))
		listing->guesses[listing->guess_count++] = (struct listing_guess){ end, target };
	else
		listing->has_failed = true;
}

/* Links the instruction that ends there, if it does lead to `target`. */
static void try_source(struct listing *listing, uint32_t end, struct instruction *target)
{
	struct instruction *source = listing_find(listing, end - 1), **link = &target->first_source;

	if (!source || source->end != end || listing_target(listing, source) != target)
		return;
	while (*link && (*link)->end > end)
		link = &(*link)->next_source;
	if (*link == source)
		return;
	source->next_source = *link;
	*link = source;
}

struct instruction *listing_sources(struct listing *listing, struct instruction *at)
{
	if (at->knows_sources)
		return at->first_source;
	if (!listing->has_guesses)
		flow_guess_long_branches(listing->bytes, size_of(listing), keep_guess, listing);
	listing->has_guesses = at->knows_sources = true;

	size_t long_ones = listing->guess_count;

	flow_guess_short_branches(listing->bytes, size_of(listing), at->start, keep_guess, listing);
	for (size_t i = 0; i < listing->guess_count; i++)
		if (listing->guesses[i].target == at->start)
			try_source(listing, listing->guesses[i].end, at);
	listing->guess_count = long_ones;
	return at->first_source;
}

bool listing_read(struct listing *listing, struct guard *guard, const struct pc_descs *descs,
		  struct address_range range)
{
	size_t size = range.end - range.start;

	listing->guard = guard;
	listing->descs = *descs;
	listing->range = range;
	listing->count = listing->run_count = listing->guess_count = 0;
	listing->has_guesses = listing->has_failed = false;
	if (size > MAX_BYTES ||
	    !array_reserve(listing->bytes, listing->byte_capacity, size + FLOW_WINDOW) ||
	    !guard_copy(guard, listing->bytes, range.start, size))
		return false;
	memset(listing->bytes + size, 0, FLOW_WINDOW);
	return true;
}

void listing_trim(struct listing *listing)
{
	if (MAX(listing->byte_capacity, listing->count * sizeof(struct instruction)) <=
	    MOST_BYTES_KEPT)
		return;
	while (listing->chunk_count)
		free(listing->chunks[--listing->chunk_count]);
	free(listing->chunks);
	free(listing->bytes);
	free(listing->runs);
	free(listing->guesses);
	*listing = (struct listing){ 0 };
}
