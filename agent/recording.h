/* recording.h - a reader of the feed that adds its slices up. Context: any thread. */
#pragma once

#include "consumer/consumer.h"
#include "control/bundle.h"

struct recording;

int recording_start(const struct sampling *wants, struct recording **recording,
		    struct error *error);

/* Hands over what was sampled until now, and goes on from empty. */
struct bundle recording_take(struct recording *recording);

/* Adds what was sampled until now to `copy`. */
int recording_copy(struct recording *recording, struct bundle *copy, struct error *error);

/* Hands over the rest, and frees. */
struct bundle recording_stop(struct recording *recording);
