#include "pprof/spans_codec.h"

#include "pprof/messages.h"

#include <errno.h>

void spans_encode(const struct profile *profile, struct writer *out)
{
	const struct spans *spans = &profile->spans;

	for (uint32_t number = 1; number <= spans->ids.count; number++) {
		const struct marked_span *from = spans_at(spans, number);
		Sigwalk__Span span = {
			.base.descriptor = &sigwalk__span__descriptor,
			.id = from->id,
			.name = (char *)spans_text(spans, from->name),
			.trace_id = (char *)spans_text(spans, from->trace_id),
			.start_nanos = from->start_ns - profile->info.time_ns,
			.duration_nanos = (uint64_t)from->duration_ns,
			.parent = from->parent ? number - from->parent : 0,
			.state = from->state,
		};
		Sigwalk__Span *list = &span;
		Sigwalk__ProfileSpans part = { .base.descriptor =
						       &sigwalk__profile_spans__descriptor,
					       .n_span = 1,
					       .span = &list };

		pb_write(&part.base, out);
	}
}

int spans_decode(struct profile *profile, const Sigwalk__Span *message)
{
	uint32_t number = profile->spans.ids.count + 1;
	struct marked_span span = { .id = message->id,
				    .duration_ns = (int64_t)message->duration_nanos,
				    .parent = message->parent ? number - message->parent : 0,
				    .state = message->state };

	if (message->parent >= number || message->state > SPAN_SUMMARY || span.duration_ns < 0 ||
	    __builtin_add_overflow(profile->info.time_ns, message->start_nanos, &span.start_ns) ||
	    span.start_ns < 0)
		return -EINVAL;

	uint32_t added = spans_add(&profile->spans, span, message->name, message->trace_id);

	if (!added)
		return -ENOMEM;
	return added == number ? 0 : -EINVAL;
}
