/* spans_codec.h - spans in pprof, as pprof/spans.proto has them. Context: thread. */
#pragma once

#include "platform/base/writer.h"
#include "pprof/model.h"

#include "spans.pb-c.h"

enum {
	SPANS_FIELD = 1002 /* of Profile */
};

void spans_encode(const struct profile *profile, struct writer *out);
/* Adds the file's next span. Returns 0, -EINVAL if it is corrupt, or -ENOMEM. */
int spans_decode(struct profile *profile, const Sigwalk__Span *message);
