#include "pprof/pauses_codec.h"

#include "pprof/messages.h"

#include <errno.h>

#define COPY(name) .name = from->name,

void pauses_encode(const struct profile *profile, struct writer *out)
{
	pauses_for_each(from, &profile->pauses) {
		Sigwalk__Pause pause = {
			.base.descriptor = &sigwalk__pause__descriptor,
			.operation = (char *)pauses_text(&profile->pauses, from->operation),
			.cause = (char *)pauses_text(&profile->pauses, from->cause),
			PAUSE_NUMBERS(COPY)
		};
		Sigwalk__Pause *list = &pause;
		Sigwalk__ProfilePauses part = { .base.descriptor =
							&sigwalk__profile_pauses__descriptor,
						.n_pause = 1,
						.pause = &list };

		pb_write(&part.base, out);
	}
}

int pauses_decode(struct profile *profile, const Sigwalk__Pause *from)
{
	struct pause pause = { PAUSE_NUMBERS(COPY) };

	if (!pause_is_sound(&pause))
		return -EINVAL;
	return pauses_add(&profile->pauses, pause, from->operation, from->cause) ? 0 : -ENOMEM;
}
