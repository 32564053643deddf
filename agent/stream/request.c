/* The askers' side of the stream. It has no state of its own, so the plug-in links a copy. */
#include "agent/stream/request.h"

#include "platform/os/clock.h"
#include "platform/os/runtime.h"

static void ask(struct stream *stream, struct stream_request *request)
{
	request->done.count = 0;
	request->next = stream->requests;
	while (!atomic_compare_exchange_weak(&stream->requests, &request->next, request))
		;
	runtime_wake();
	if (stream->tid == gettid())
		stream->turn(stream);
	thread_wait(&request->done, THREAD_FOR_EVER);
}

int stream_subscribe(struct stream *stream, struct subscription *subscription, struct error *error)
{
	struct stream_request request = { STREAM_SUBSCRIBE, subscription, .error = error };

	subscription->stream = stream;
	ask(stream, &request);
	return request.err;
}

void stream_unsubscribe(struct subscription *subscription)
{
	struct stream_request request = { STREAM_UNSUBSCRIBE, .subscription = subscription };

	if (!subscription->is_over)
		ask(subscription->stream, &request);
}

void stream_collect(struct subscription *subscription)
{
	if (sampling_collects(&subscription->wants))
		stream_collect_anyway(subscription);
}

void stream_collect_anyway(struct subscription *subscription)
{
	struct stream_request request = { STREAM_COLLECT, .subscription = subscription };

	if (!subscription->is_over && sampling_has(&subscription->wants, EVENT_ALLOC))
		ask(subscription->stream, &request);
}

void stream_flush(struct subscription *subscription)
{
	struct stream_request request = { STREAM_FLUSH, .subscription = subscription };

	if (!subscription->is_over)
		ask(subscription->stream, &request);
}

void stream_deliver(struct subscription *subscription)
{
	struct stream_request request = { STREAM_DELIVER, .subscription = subscription };

	if (!subscription->is_over)
		ask(subscription->stream, &request);
}

struct stream_status stream_status(struct stream *stream)
{
	pthread_mutex_lock(&stream->lock);

	struct stream_status status = stream->status;

	pthread_mutex_unlock(&stream->lock);
	status.threads = sampler_threads(&stream->consumer.sampler);
	status.consumer_cpu_ns = stream->tid ? clock_ns(clock_of_thread(stream->tid)) : 0;
	return status;
}
