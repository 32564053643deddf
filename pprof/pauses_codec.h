/* pauses_codec.h - pauses in pprof, as pprof/pauses.proto has them. Context: thread. */
#pragma once

#include "platform/base/writer.h"
#include "pprof/model.h"

#include "pauses.pb-c.h"

enum {
	PAUSES_FIELD = 1003 /* of Profile */
};

void pauses_encode(const struct profile *profile, struct writer *out);
/* Returns 0, -EINVAL if it is corrupt, or -ENOMEM. */
int pauses_decode(struct profile *profile, const Sigwalk__Pause *message);
