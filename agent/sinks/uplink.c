#include "agent/sinks/uplink.h"

#include "control/channel.h"
#include "control/wire.h"
#include "platform/os/clock.h"
#include "platform/os/runtime.h"
#include "platform/os/tasks.h"
#include "platform/os/thread.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

enum {
	WATCH_MS = 50,
	/* Less than an exit waits, which leaves time to write a file instead. */
	LAST_TIMEOUT_MS = 400,
	MOST_UNSENT_BYTES = 64 << 10,
};

struct uplink {
	pthread_mutex_t lock; /* for the rest */
	enum {
		UPLINK_UNUSED,
		UPLINK_CONNECTED,
		UPLINK_LOST,
		UPLINK_DELIVERED,
	} phase;
	int socket;
	struct batch_encoder encoder;
	struct writer unsent;
};

/* Returns a socket, or -1. The first message goes into `out`. */
static int reach_collector(const char *collector, enum wire_type type, const char *text,
			   struct writer *out)
{
	const char *secret = strchrnul(collector, ':');
	char name[CHANNEL_NAME_SIZE], body[CHANNEL_SECRET_SIZE + LOG_LINE_BYTES];
	struct error unused;

	snprintf(name, sizeof(name), "%.*s", (int)(secret - collector), collector);
	snprintf(body, sizeof(body), "%s %s", *secret ? secret + 1 : "", text);
	wire_put_text(out, type, body);

	int socket = channel_connect(name, MILLISECOND, &unused);
	struct ucred peer = channel_peer(socket);

	/* In a new user namespace no user can be told from another, but our parent can. */
	if (socket < 0 || !(channel_trusts(&peer) || (peer.pid > 0 && peer.pid == getppid())))
		descriptors_close(&socket);
	return socket;
}

/* It waits for room for as long as the recording runs, and then only briefly. */
static bool send_all(int socket, const struct writer *out, const atomic_uint *is_over)
{
	struct pollfd room = { .fd = socket, .events = POLLOUT };
	size_t sent = 0;

	for (int stalled_ms = 0; !out->err && sent < out->size && stalled_ms < LAST_TIMEOUT_MS;) {
		ssize_t step = send(socket, out->bytes + sent, out->size - sent,
				    MSG_DONTWAIT | MSG_NOSIGNAL);

		if (step > 0) {
			sent += (size_t)step;
			stalled_ms = 0;
			runtime_note_progress();
		} else if (errno == EPIPE) {
			/* It hangs up once it has written its files, which ours must follow. */
			poll(&(struct pollfd){ .fd = socket }, 1, LAST_TIMEOUT_MS);
			break;
		} else if (errno != EAGAIN) {
			break;
		} else if (poll(&room, 1, WATCH_MS) == 0 && *is_over) {
			stalled_ms += WATCH_MS;
		}
	}
	return !out->err && sent == out->size;
}

void uplink_log(const char *collector, const char *text)
{
	static const atomic_uint is_brief = true;
	struct writer out = { 0 };
	int socket = reach_collector(collector, WIRE_LOG, text, &out);

	if (socket >= 0)
		send_all(socket, &out, &is_brief);
	descriptors_close(&socket);
	writer_close(&out);
}

static bool join(struct uplink *uplink, const struct recording *recording)
{
	char text[sizeof(SIGWALK_VERSION) + KERNEL_NAME_SIZE] = SIGWALK_VERSION " ";
	struct writer out = { 0 };

	tasks_read_name(getpid(), text + sizeof(SIGWALK_VERSION));
	uplink->socket = reach_collector(recording->options.collector, WIRE_JOIN, text, &out);
	uplink->phase = UPLINK_CONNECTED;

	bool has_joined = uplink->socket >= 0 &&
			  send_all(uplink->socket, &out, &recording->subscription.is_over);

	writer_close(&out);
	return has_joined;
}

static bool send_unsent(struct uplink *uplink, const struct recording *recording)
{
	bool is_sent = (uplink->phase == UPLINK_CONNECTED || join(uplink, recording)) &&
		       send_all(uplink->socket, &uplink->unsent, &recording->subscription.is_over);

	writer_rewind(&uplink->unsent);
	return is_sent;
}

static void end(struct sink *sink, bool is_delivered)
{
	struct uplink *uplink = sink->state;

	if (uplink->phase == UPLINK_CONNECTED)
		descriptors_close(&uplink->socket);
	uplink->phase = is_delivered ? UPLINK_DELIVERED : UPLINK_LOST;
	batch_encoder_clear(&uplink->encoder);
	writer_close(&uplink->unsent);
	sink_detach(sink);
}

/* False if there will be no more to send. */
static bool send_rows(struct sink *sink, const char *text)
{
	struct recording *recording = sink->recording;
	struct uplink *uplink = sink->state;

	pthread_mutex_lock(&uplink->lock);
	if (uplink->phase <= UPLINK_CONNECTED) {
		stream_flush(&recording->subscription);
		wire_put_rows(&uplink->unsent, &sink->cursor, &uplink->encoder, text);

		/* Most of a script's programs end with no sample, and never connect. */
		bool waits = uplink->phase == UPLINK_UNUSED && !uplink->encoder.has_samples &&
			     uplink->unsent.size < MOST_UNSENT_BYTES &&
			     !options_are_first_process(&recording->options);
		bool is_well = waits || send_unsent(uplink, recording);

		/* A daemon outlives `sigwalk record`, and then writes its own files. */
		if (!is_well || strcmp(text, WIRE_MORE) != 0)
			end(sink, is_well);
	}

	bool goes_on = uplink->phase <= UPLINK_CONNECTED;

	pthread_mutex_unlock(&uplink->lock);
	return goes_on;
}

void uplink_flush(struct sink *sink)
{
	if (sink->kind)
		send_rows(sink, WIRE_MORE);
}

bool uplink_has_delivered(struct sink *sink)
{
	return sink->kind && thread_wait_for_flag(&sink->is_done, THREAD_FOR_EVER) &&
	       ((const struct uplink *)sink->state)->phase == UPLINK_DELIVERED;
}

uint64_t uplink_pause(const struct subscription *subscription)
{
	uint64_t age_ns = clock_ns(CLOCK_MONOTONIC) - subscription->start.monotonic_ns;

	return MIN(MAX(age_ns / 10, 20 * MILLISECOND), 500 * MILLISECOND);
}

static void run(struct sink *sink)
{
	const struct subscription *subscription = &sink->recording->subscription;

	while (sink_wait(sink, clock_ns(CLOCK_MONOTONIC) + uplink_pause(subscription)))
		if (!send_rows(sink, WIRE_MORE))
			return;
	send_rows(sink, subscription->time_is_up ? WIRE_TIME_UP : WIRE_LAST);
}

const struct sink_kind uplink_sink = {
	.name = "sigwalk-uplink",
	.state_size = sizeof(struct uplink),
	.stop_timeout_ns = 10 * SECOND,
	.run = run,
};
