#include "walker/hotspot/zgc.h"

#include "walker/hotspot/layout.h"
#include "walker/hotspot/peek.h"

enum {
	GRANULE_SHIFT = 21,
	/* A forwarding entry has, from the low end: 1 if it is used, the new offset, the old index.
	 */
	INDEX_SHIFT = 46,
	MAX_PROBES = 1024,
	/* Generational: one of four bits is set. Bit 0 of its number flips when the young
	 * generation starts to move, and bit 1 when the old one does. */
	COLOR_SHIFT = 12,
	COLOR_MASK = 15 << COLOR_SHIFT,
	YOUNG_FLIPPED = 1,
	OLD_FLIPPED = 2,
	OLD_TO_OLD = 3 << 4,
};

/* Thomas Wang's hash, by which ZGC places the entries. */
static uint32_t home_of(uint32_t index)
{
	uint32_t hash = (index << 15) - index - 1;

	hash = (hash ^ hash >> 12) * 5;
	hash = (hash ^ hash >> 4) * 2057;
	return hash ^ hash >> 16;
}

/* Zero if the page stays where it is. */
static uintptr_t forwarding_of(struct guard *guard, enum zgc_generation generation,
			       uintptr_t address)
{
	return peek_slot(guard, hotspot.zgc.forwardings[generation],
			 (int)((address & hotspot.zgc.offset_mask) >> GRANULE_SHIFT));
}

static struct heap_object forward(struct guard *guard, enum zgc_generation generation,
				  uintptr_t address, uintptr_t reference)
{
	if (!hotspot.zgc.forwardings[generation])
		return (struct heap_object){ .address = HEAP_STALE };

	uintptr_t forwarding = forwarding_of(guard, generation, address);

	if (!forwarding)
		return (struct heap_object){ .address = address };

	uintptr_t offset = address & hotspot.zgc.offset_mask;
	uintptr_t index = (offset - peek(guard, forwarding + hotspot.zgc.page_start)) >>
			  (peek(guard, forwarding + hotspot.zgc.alignment_shift) & 63);
	uint32_t mask = peek_u32(guard, forwarding + hotspot.zgc.entry_count) - 1;

	for (uint32_t probe = 0, home = home_of((uint32_t)index); probe < MAX_PROBES; probe++) {
		uintptr_t entry = peek_slot(guard, forwarding + hotspot.zgc.entries,
					    (int)((home + probe) & mask));

		if (!(entry & 1))
			return (struct heap_object){ .address = address, .unsettled = reference };
		if (entry >> INDEX_SHIFT == index)
			return (struct heap_object){
				.address = address - offset + (entry >> 1 & hotspot.zgc.offset_mask)
			};
	}
	return (struct heap_object){ .address = HEAP_STALE };
}

static struct heap_object load_generational(struct guard *guard, uintptr_t reference,
					    uintptr_t good)
{
	uintptr_t color = (reference ^ ZGC_INVERTED_BITS) & COLOR_MASK;
	uintptr_t good_color = (good ^ ZGC_INVERTED_BITS) & COLOR_MASK;

	/* Even a null has a colour. */
	if (reference >> 16 == 0 || !color || !good_color)
		return (struct heap_object){ 0 };

	int bit = __builtin_ctzl(color), flipped = bit ^ __builtin_ctzl(good_color);
	uintptr_t address = reference >> zgc_address_shift(bit);

	if (!flipped)
		return (struct heap_object){ .address = address };

	/* If both have flipped, at most one generation is moving that page. */
	bool is_young = flipped == YOUNG_FLIPPED ||
			(flipped != OLD_FLIPPED && (reference & OLD_TO_OLD) != OLD_TO_OLD &&
			 forwarding_of(guard, ZGC_YOUNG, address));

	return forward(guard, is_young ? ZGC_YOUNG : ZGC_OLD, address, reference);
}

struct heap_object zgc_load(struct guard *guard, uintptr_t reference)
{
	uintptr_t colors = peek(guard, hotspot.zgc.colors);

	if (hotspot.zgc.is_generational)
		return load_generational(guard, reference, colors);
	/* The older collector maps the heap once for each colour, so a reference is an address. */
	return reference & colors ? forward(guard, ZGC_OLD, reference, reference)
				  : (struct heap_object){ .address = reference };
}
