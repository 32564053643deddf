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
	struct bundle unsent;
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
	wire_put(out, type, 0, body, strlen(body));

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

static bool send_unsent(struct uplink *uplink, const struct recording *recording, const char *text)
{
	char name[KERNEL_NAME_SIZE] = "";
	struct writer out = { 0 };
	struct error unused;

	if (uplink->phase == UPLINK_UNUSED) {
		tasks_read_name(getpid(), name);
		uplink->socket =
			reach_collector(recording->options.collector, WIRE_JOIN, name, &out);
		uplink->phase = UPLINK_CONNECTED;
	}

	bool is_sent = uplink->socket >= 0 &&
		       !wire_put_batch(&out, &uplink->unsent, text, &unused) &&
		       send_all(uplink->socket, &out, &recording->subscription.is_over);

	bundle_clear(&uplink->unsent);
	writer_close(&out);
	return is_sent;
}

static void end(struct sink *sink, bool is_delivered)
{
	struct uplink *uplink = sink->state;

	if (uplink->phase == UPLINK_CONNECTED)
		descriptors_close(&uplink->socket);
	uplink->phase = is_delivered ? UPLINK_DELIVERED : UPLINK_LOST;
	bundle_clear(&uplink->unsent);
	sink_detach(sink);
}

/* False if there will be no more to send. */
static bool send_slices(struct sink *sink, const char *text)
{
	const struct recording *recording = sink->recording;
	struct uplink *uplink = sink->state;
	struct error unused;

	pthread_mutex_lock(&uplink->lock);
	if (uplink->phase <= UPLINK_CONNECTED) {
		bool is_well = !bundle_adopt_all(&uplink->unsent, sink_take(sink), &unused);

		/* Most of a script's programs end with no sample, and never connect. */
		if (uplink->phase == UPLINK_CONNECTED || bundle_samples(&uplink->unsent) > 0 ||
		    options_are_first_process(&recording->options))
			is_well = is_well && send_unsent(uplink, recording, text);
		/* A daemon outlives `sigwalk record`, and then writes its own files. */
		if (!is_well || strcmp(text, WIRE_SLICE) != 0)
			end(sink, is_well);
	}

	bool goes_on = uplink->phase <= UPLINK_CONNECTED;

	pthread_mutex_unlock(&uplink->lock);
	return goes_on;
}

void uplink_flush(struct sink *sink)
{
	if (sink->kind)
		send_slices(sink, WIRE_SLICE);
}

bool uplink_has_delivered(struct sink *sink)
{
	return sink->kind && thread_wait_for_flag(&sink->is_done, THREAD_FOR_EVER) &&
	       ((const struct uplink *)sink->state)->phase == UPLINK_DELIVERED;
}

/* A young process holds on to its samples for less. */
static uint64_t next_slice(uint64_t start_ns)
{
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);

	return now_ns + MIN(MAX((now_ns - start_ns) / 10, 20 * MILLISECOND), 500 * MILLISECOND);
}

static void run(struct sink *sink)
{
	uint64_t start_ns = clock_ns(CLOCK_MONOTONIC);

	while (sink_rest(sink, next_slice(start_ns)))
		if (!send_slices(sink, WIRE_SLICE))
			return;
	send_slices(sink, sink->recording->subscription.time_is_up ? WIRE_TIME_UP : WIRE_LAST);
}

const struct sink_kind uplink_sink = {
	.name = "sigwalk-uplink",
	.state_size = sizeof(struct uplink),
	.stop_timeout_ns = 10 * SECOND,
	.run = run,
};
