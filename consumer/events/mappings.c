#include "consumer/events/mappings.h"

#include <sched.h>
#include <stdatomic.h>
#include <sys/param.h>

enum {
	MOST_PIECES = 2 * MAPPINGS_SLOTS,
	/* The holder may be the thread that a handler has interrupted, or one that a fork left
	 * behind. */
	MOST_YIELDS = 100,
};

static struct {
	atomic_bool is_busy;
	_Atomic size_t piece_count;
	size_t used_slots;
	struct piece {
		uintptr_t start, end;
		struct mapping *of;
	} pieces[MOST_PIECES];
	struct mapping {
		struct weight weight; /* of the whole */
		size_t size;
		_Atomic size_t left; /* zero: the slot is free */
		uint32_t generation;
	} slots[MAPPINGS_SLOTS];
} table;

static bool enter(void)
{
	for (int yields = 0; atomic_exchange(&table.is_busy, true); yields++)
		if (yields == MOST_YIELDS || sched_yield() != 0)
			return false;
	return true;
}

static void leave(void)
{
	table.is_busy = false;
}

void mappings_forget_all(void)
{
	enter();
	table.piece_count = 0;
	while (table.used_slots)
		table.slots[--table.used_slots].left = 0;
	leave();
}

static struct weight weight_left(const struct mapping *mapping)
{
	return (struct weight){ mapping->weight.objects, mapping->weight.bytes *
								 (double)mapping->left /
								 (double)mapping->size };
}

static void drop_pieces_of(struct mapping *mapping)
{
	for (size_t i = table.piece_count; i-- > 0;)
		if (table.pieces[i].of == mapping)
			table.pieces[i] = table.pieces[--table.piece_count];
}

/* In a full table the newcomer has a duel. NULL if it loses. */
static struct mapping *find_room(struct weight *weight)
{
	struct mapping *slot = table.slots, *end = slot + table.used_slots;

	while (slot < end && slot->left)
		slot++;
	if (slot < table.slots + MAPPINGS_SLOTS && table.piece_count < MOST_PIECES) {
		table.used_slots += slot == end;
		return slot;
	}
	slot = table.pieces[(size_t)(random_fraction() * (double)table.piece_count)].of;

	struct weight rivals = weight_left(slot);

	if (weight_duel(weight, &rivals)) {
		drop_pieces_of(slot);
		return slot;
	}
	slot->weight = rivals;
	slot->size = slot->left;
	return NULL;
}

static uint32_t ticket_of(const struct mapping *slot)
{
	return slot->generation * MALLOC_SLOTS + BLOCKS_SLOTS + (uint32_t)(slot - table.slots);
}

uint32_t mappings_add(uintptr_t start, size_t size, struct weight weight)
{
	if (!enter())
		return 0;

	struct mapping *slot = find_room(&weight);
	uint32_t ticket = 0;

	if (slot) {
		slot->weight = weight;
		slot->left = slot->size = size;
		slot->generation++;
		ticket = ticket_of(slot);
		table.pieces[table.piece_count++] = (struct piece){ start, start + size, slot };
	}
	leave();
	return ticket;
}

/* With no room for a second piece, what follows a hole is taken for unmapped. */
static void cut(struct piece *piece, uintptr_t start, uintptr_t end)
{
	struct piece after = { MIN(end, piece->end), piece->end, piece->of };

	piece->of->left -= piece->end - MAX(start, piece->start);
	piece->end = MAX(start, piece->start);
	if (piece->start == piece->end)
		*piece = table.pieces[--table.piece_count];
	if (after.start < after.end && table.piece_count < MOST_PIECES) {
		after.of->left += after.end - after.start;
		table.pieces[table.piece_count++] = after;
	}
}

/* Returns the mapping that had the first of those bytes, if any. */
static struct mapping *cut_all(uintptr_t start, size_t size)
{
	struct mapping *first = NULL;

	for (size_t i = table.piece_count; size && i-- > 0;) {
		struct piece *piece = &table.pieces[i];

		if (piece->start >= start + size || start >= piece->end)
			continue;
		first = piece->start <= start ? piece->of : first;
		cut(piece, start, start + size);
	}
	return first;
}

void mappings_remove(uintptr_t start, size_t size)
{
	if (!table.piece_count || !enter())
		return;
	cut_all(start, size);
	leave();
}

void mappings_move(uintptr_t old, size_t old_size, uintptr_t start, size_t size)
{
	if (!table.piece_count || !enter())
		return;

	struct mapping *moved = cut_all(old, old_size);

	cut_all(start, size);
	if (moved && table.piece_count < MOST_PIECES) {
		moved->left += size;
		table.pieces[table.piece_count++] = (struct piece){ start, start + size, moved };
	}
	leave();
}

bool mappings_weigh(uint32_t ticket, struct weight *in_use)
{
	const struct mapping *mapping = &table.slots[ticket % MAPPINGS_SLOTS];
	bool has_entered = enter();
	bool is_there = mapping->left && ticket_of(mapping) == ticket;

	*in_use = is_there ? weight_left(mapping) : (struct weight){ 0 };
	if (has_entered)
		leave();
	return is_there;
}
