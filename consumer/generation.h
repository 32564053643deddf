/* generation.h - replaces the dictionary before it grows too large, so that nothing stays full, or
 * slow, for good. Context: the consumer. */
#pragma once

#include "consumer/log/translation.h"

struct consumer;

struct generation {
	uint64_t began_ns;
	/* While the next begins: the old dictionary, and the new ids of its entries. */
	const struct dictionary *old;
	struct translation carried;
};

/* False when out of memory; the old one then goes on. */
bool generation_begin(struct consumer *consumer);

/* Begins one if the dictionary is at its limit. With the time, also if it is large and old. */
void generation_check(struct consumer *consumer, uint64_t now_ns);
