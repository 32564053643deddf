#include "agent/sinks/uplink.h"

#include "control/wire.h"
#include "platform/os/clock.h"
#include "platform/os/runtime.h"
#include "platform/os/tasks.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#define PAUSE_WHEN_FULL (20 * MILLISECOND)
#define LEVELS_PERIOD SECOND
/* A process that lives this long looks for its owner even if it has no samples. */
#define LASTING_NS SECOND

enum {
	/* Less than an exit waits, which leaves time to write a file instead. */
	LAST_TIMEOUT_MS = 400
};

void uplink_prepare(struct uplink *uplink, const char *text, unsigned events)
{
	const char *colon = strchrnul(text, ':');

	snprintf(uplink->address, sizeof(uplink->address), "%.*s", (int)(colon - text), text);
	uplink->secret = *colon ? colon + 1 : "";
	uplink->cursor.events = events;
	uplink->socket = -1;
	uplink->phase = UPLINK_READY;
}

/* Returns 0 or -errno. The first message then waits in `unsent`. */
static int connect_with(struct uplink *uplink, enum wire_type type, const char *text)
{
	char body[CHANNEL_SECRET_SIZE + LOG_LINE_BYTES];
	int socket = channel_connect(uplink->address, -1, MILLISECOND, &(struct error){ "" });
	struct ucred peer = channel_peer(socket);

	if (socket < 0)
		return socket;
	/* In a new user namespace no user can be told from another, but our parent can. */
	if (!channel_trusts(&peer) && !(peer.pid > 0 && peer.pid == getppid())) {
		close(socket);
		return -EPERM;
	}
	uplink->socket = socket;
	snprintf(body, sizeof(body), "%s %s", uplink->secret, text);
	wire_put_text(&uplink->unsent, type, body);
	return 0;
}

/* Returns 0, -EAGAIN if there has been no room for `timeout_ms`, or another error. */
static int send_unsent(struct uplink *uplink, int timeout_ms)
{
	struct pollfd room = { .fd = uplink->socket, .events = POLLOUT };
	const struct writer *out = &uplink->unsent;

	while (!out->err && uplink->sent < out->size) {
		ssize_t step = send(uplink->socket, out->bytes + uplink->sent,
				    out->size - uplink->sent, MSG_DONTWAIT | MSG_NOSIGNAL);

		if (step > 0) {
			uplink->sent += (size_t)step;
			runtime_note_progress();
		} else if (errno != EAGAIN) {
			return -errno;
		} else if (!timeout_ms || poll(&room, 1, timeout_ms) == 0) {
			return -EAGAIN;
		}
	}
	return out->err;
}

void uplink_log(const char *text, const char *line)
{
	struct uplink uplink = { 0 };

	uplink_prepare(&uplink, text, 0);
	if (connect_with(&uplink, WIRE_LOG, line) == 0)
		send_unsent(&uplink, LAST_TIMEOUT_MS);
	uplink_close(&uplink);
}

static int join(struct uplink *uplink)
{
	char text[sizeof(SIGWALK_VERSION) + KERNEL_NAME_SIZE] = SIGWALK_VERSION " ";

	tasks_read_name(getpid(), text + sizeof(SIGWALK_VERSION));

	int err = connect_with(uplink, WIRE_JOIN, text);

	if (!err)
		uplink->phase = UPLINK_CONNECTED;
	return err;
}

static void encode(struct uplink *uplink, const struct subscription *subscription)
{
	const char *text = !subscription->is_over     ? WIRE_MORE
			   : subscription->time_is_up ? WIRE_TIME_UP
						      : WIRE_LAST;

	uplink->samples_sent = subscription->stream->consumer.log.samples;
	uplink->unsent_end = wire_put_rows(&uplink->unsent, &uplink->cursor, &uplink->encoder,
					   uplink->is_for_owner, text);
}

static int deliver(struct uplink *uplink, int timeout_ms)
{
	int err = send_unsent(uplink, timeout_ms);

	if (err || !uplink->unsent.size)
		return err;
	writer_rewind(&uplink->unsent);
	uplink->sent = 0;
	uplink->delivered = uplink->unsent_end;
	cursor_skip_to(&uplink->cursor, &uplink->delivered);
	return 0;
}

static uint64_t age_of(const struct subscription *subscription)
{
	return clock_ns(CLOCK_MONOTONIC) - subscription->start.monotonic_ns;
}

/* Most of a script's programs end with no sample, and never connect. */
static bool has_news(const struct uplink *uplink, const struct subscription *subscription)
{
	if (subscription->stream->consumer.log.samples != uplink->samples_sent)
		return true;
	if (uplink->phase == UPLINK_CONNECTED)
		return !uplink->is_for_owner;
	return uplink->is_eager || (uplink->is_for_owner && !subscription->is_over &&
				    age_of(subscription) >= LASTING_NS);
}

static int send_news(struct uplink *uplink, struct subscription *subscription)
{
	struct consumer *consumer = &subscription->stream->consumer;
	int timeout_ms = subscription->is_over ? LAST_TIMEOUT_MS : 0;
	int err = deliver(uplink, timeout_ms);

	if (err)
		return err;
	if (!subscription->is_over)
		consumer_publish(consumer);
	if (!has_news(uplink, subscription))
		return 0;
	if (!subscription->is_over &&
	    (!uplink->is_for_owner ||
	     clock_ns(CLOCK_MONOTONIC) >= consumer->checkpoint_ns + LEVELS_PERIOD))
		consumer_checkpoint(consumer);
	if (uplink->phase == UPLINK_READY && (err = join(uplink)))
		return err;
	encode(uplink, subscription);
	return deliver(uplink, timeout_ms);
}

static enum uplink_phase phase_after(struct uplink *uplink, int err)
{
	char word = 0;

	if (err == -ECONNREFUSED)
		return UPLINK_UNANSWERED;
	if (err != -EPIPE && err != -ECONNRESET && err != -ENOTCONN)
		return err ? UPLINK_REFUSED : UPLINK_DELIVERED;
	recv(uplink->socket, &word, 1, MSG_DONTWAIT);
	uplink->was_merged = word == *WIRE_MERGED;
	return UPLINK_CUT_OFF;
}

uint64_t uplink_pause(const struct subscription *subscription)
{
	return MIN(MAX(age_of(subscription) / 10, 20 * MILLISECOND), 500 * MILLISECOND);
}

uint64_t uplink_tend(struct uplink *uplink, struct subscription *subscription, bool is_asked)
{
	if (uplink->phase != UPLINK_READY && uplink->phase != UPLINK_CONNECTED)
		return THREAD_FOR_EVER;

	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC), pause = uplink_pause(subscription);
	bool is_urgent = uplink->is_for_owner && subscription->urgent;

	if (!uplink->due_ns) {
		uplink->delivered = subscription->start;
		uplink->due_ns = uplink->is_eager ? now_ns : now_ns + pause;
	}
	if (now_ns < uplink->due_ns && !is_asked && !subscription->is_over &&
	    !uplink->cursor.is_behind)
		return uplink->due_ns - now_ns;

	int err = send_news(uplink, subscription);

	if (subscription->is_over || (err && err != -EAGAIN))
		uplink->phase = phase_after(uplink, err);
	pause = err ? PAUSE_WHEN_FULL : is_urgent ? MIN(pause, STREAM_URGENT_PAUSE) : pause;
	/* A little early, so that the consumer's own rhythm serves. */
	uplink->due_ns = now_ns + pause - pause / 8;
	return pause;
}

static void disconnect(struct uplink *uplink)
{
	descriptors_close(&uplink->socket);
	batch_encoder_clear(&uplink->encoder);
	writer_close(&uplink->unsent);
	uplink->unsent = (struct writer){ 0 };
	uplink->sent = 0;
}

bool uplink_start_again(struct uplink *uplink)
{
	if (uplink->phase == UPLINK_CONNECTED && uplink->unsent.size)
		return false;
	disconnect(uplink);
	uplink->is_eager = true;
	uplink->phase = UPLINK_READY;
	return true;
}

void uplink_await_hang_up(const struct uplink *uplink)
{
	if (uplink->phase == UPLINK_CUT_OFF && uplink->socket >= 0)
		poll(&(struct pollfd){ .fd = uplink->socket }, 1, LAST_TIMEOUT_MS);
}

void uplink_close(struct uplink *uplink)
{
	if (uplink->phase != UPLINK_UNUSED)
		disconnect(uplink);
	cursor_close(&uplink->cursor);
}
