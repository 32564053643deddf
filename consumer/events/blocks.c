/* A race may put one block's weight on the next in its slot. That takes a full bucket, and is rare.
 */
#include "consumer/events/blocks.h"

#include <sys/mman.h>

_Atomic uint64_t blocks_tags[1 << BLOCKS_BUCKET_BITS];

/* Never unmapped, since a hook may be at work at any time. */
static struct table {
	_Atomic uintptr_t addresses[BLOCKS_SLOTS]; /* zero: free */
	struct block {
		_Atomic uint32_t generation; /* changes when its block goes */
		atomic_bool is_lost;
		_Atomic float objects, bytes;
	} blocks[BLOCKS_SLOTS];
} * _Atomic table;

static void toggle_tag(size_t slot, uintptr_t address)
{
	blocks_tags[slot / BLOCKS_WAYS] ^= blocks_hash(address).tag << 8 * (slot % BLOCKS_WAYS);
}

static bool replace(size_t slot, uintptr_t old, uintptr_t new)
{
	if (old)
		table->blocks[slot].generation++;
	if (!atomic_compare_exchange_strong(&table->addresses[slot], &old, new))
		return false;
	if (old)
		toggle_tag(slot, old);
	if (new)
		toggle_tag(slot, new);
	return true;
}

bool blocks_start(void)
{
	void *memory = table
			       ?: mmap(NULL, sizeof(*table), PROT_READ | PROT_WRITE,
				       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (memory == MAP_FAILED)
		return false;
	table = memory;
	for (size_t slot = 0; slot < BLOCKS_SLOTS; slot++)
		if (blocks_tags[slot / BLOCKS_WAYS] && table->addresses[slot])
			replace(slot, table->addresses[slot], 0);
	return true;
}

static struct weight weight_of(size_t slot)
{
	return (struct weight){ table->blocks[slot].objects, table->blocks[slot].bytes };
}

static void set_weight(size_t slot, struct weight weight)
{
	table->blocks[slot].objects = (float)weight.objects;
	table->blocks[slot].bytes = (float)weight.bytes;
}

/* Never zero. */
static uint32_t ticket_of(size_t slot)
{
	return (table->blocks[slot].generation * 2 + 1) * MALLOC_SLOTS + (uint32_t)slot;
}

static uint32_t settle(size_t slot, struct weight weight)
{
	set_weight(slot, weight);
	table->blocks[slot].is_lost = false;
	return ticket_of(slot);
}

uint32_t blocks_add(uintptr_t address, struct weight weight)
{
	size_t first = blocks_hash(address).bucket * BLOCKS_WAYS, lightest = first;

	for (size_t slot = first; slot < first + BLOCKS_WAYS; slot++) {
		if (!table->addresses[slot] && replace(slot, 0, address))
			return settle(slot, weight);
		if (table->blocks[slot].bytes < table->blocks[lightest].bytes)
			lightest = slot;
	}

	uintptr_t rival = table->addresses[lightest];
	struct weight rivals = rival ? weight_of(lightest) : (struct weight){ 0 };

	if (weight_duel(&weight, &rivals))
		return replace(lightest, rival, address) ? settle(lightest, weight) : 0;
	set_weight(lightest, rivals);
	return 0;
}

void blocks_mark_lost(uint32_t ticket)
{
	if (ticket)
		table->blocks[ticket % BLOCKS_SLOTS].is_lost = true;
}

void blocks_remove(uintptr_t address)
{
	size_t first = blocks_hash(address).bucket * BLOCKS_WAYS;

	for (size_t slot = first; address && slot < first + BLOCKS_WAYS; slot++)
		if (table->addresses[slot] == address)
			replace(slot, address, 0);
}

bool blocks_weigh(uint32_t ticket, struct weight *in_use)
{
	size_t slot = ticket % BLOCKS_SLOTS;

	*in_use = weight_of(slot);
	return table->addresses[slot] && ticket_of(slot) == ticket;
}

struct weight blocks_weigh_lost(void)
{
	struct weight sum = { 0 };

	for (size_t slot = 0; slot < BLOCKS_SLOTS; slot++) {
		if (blocks_tags[slot / BLOCKS_WAYS] && table->addresses[slot] &&
		    table->blocks[slot].is_lost) {
			sum.objects += weight_of(slot).objects;
			sum.bytes += weight_of(slot).bytes;
		}
	}
	return sum;
}
