/* weight.h - what a sampled object stands for. Context: thread. */
#pragma once

#include "platform/os/random.h"

struct weight {
	double objects, bytes;
};

/* Of two samples one stays, with a chance in proportion to its bytes, and then stands for the bytes
 * of both. So each keeps its expected weight. True if `newcomer` stays. */
static inline bool weight_duel(struct weight *newcomer, struct weight *rival)
{
	double both = newcomer->bytes + rival->bytes;
	struct weight *winner = random_fraction() * both < newcomer->bytes ? newcomer : rival;

	*winner = (struct weight){ winner->objects * both / winner->bytes, both };
	return winner == newcomer;
}
