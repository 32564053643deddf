#include "agent/sinks/ownership.h"

#include "agent/sinks/recording.h"
#include "agent/sinks/tree.h"
#include "agent/sinks/workers.h"
#include "platform/base/hash.h"
#include "platform/os/clock.h"
#include "platform/os/runtime.h"

#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/param.h>

enum {
	/* Several processes may find their owner gone at once, and the winner may soon end too. */
	ELECTIONS_IN_A_TURN = 4
};

static struct recording *recording_of(struct subscription *subscription)
{
	return (struct recording *)((char *)subscription -
				    offsetof(struct recording, subscription));
}

static bool is_continuous(const struct sink *sink)
{
	return sink != &sink->recording->sinks[SINK_FILE];
}

bool ownership_starts_with(const struct recording *recording, const struct sink *sink)
{
	return options_are_first_process(&recording->options) &&
	       (is_continuous(sink) || !recording->to_record.phase);
}

static void begin_where_uplink_ended(struct recording *recording, struct cursor *cursor,
				     size_t index)
{
	struct uplink *uplink = &recording->to_owner;

	stream_add_cursor(&recording->subscription, index, cursor);
	cursor_follow(cursor, &uplink->cursor, &uplink->delivered);
}

/* One process can have the port: the first, or whoever owns its tree after it. */
static bool may_listen(const struct recording *recording)
{
	return recording->tree && !recording->is_in_own_service &&
	       kill((pid_t)recording->options.first_pid, 0) != 0 && errno == ESRCH;
}

static void take_over(struct recording *recording)
{
	recording->owns_outputs = true;
	for_each_sink(sink, recording)
		if (is_continuous(sink))
			begin_where_uplink_ended(recording, &sink->cursor,
						 (size_t)(sink - recording->sinks));
	if (*recording->options.dir)
		begin_where_uplink_ended(recording, &recording->journal, CURSOR_OF_JOURNAL);
	recording->has_port = may_listen(recording);
	uplink_close(&recording->to_owner);
}

/* A program that lasts has files and series under its own name, if it may write them. */
static void check_service(struct recording *recording)
{
	const struct options *options = &recording->options;
	struct uplink *uplink = &recording->to_owner;
	size_t used = strlen(uplink->address);

	if (recording->is_in_own_service || !options->own_service_ns ||
	    clock_ns(CLOCK_MONOTONIC) < options->own_service_ns ||
	    (*options->dir && faccessat(AT_FDCWD, options->dir, W_OK | X_OK, 0) != 0) ||
	    !uplink_start_again(uplink))
		return;
	recording->is_in_own_service = true;
	snprintf(uplink->address + used, sizeof(uplink->address) - used, "/%08" PRIx32,
		 (uint32_t)hash_bytes(0, options->service, strlen(options->service)));
}

static bool can_serve_others(const struct recording *recording)
{
	return !recording->subscription.is_over && (!options_use_network(&recording->options) ||
						    runtime_current->keeper.kind == KEEPER_LIBC);
}

static uint64_t send_to_owner(struct recording *recording, bool is_asked)
{
	struct subscription *subscription = &recording->subscription;
	struct uplink *uplink = &recording->to_owner;

	check_service(recording);
	for (int i = 0; i < ELECTIONS_IN_A_TURN; i++) {
		uint64_t pause = uplink_tend(uplink, subscription, is_asked || i > 0);

		if (uplink->phase <= UPLINK_DELIVERED)
			return pause;
		if (uplink->phase == UPLINK_UNANSWERED && can_serve_others(recording))
			recording->tree = tree_open(uplink->address, uplink->secret,
						    &subscription->stream->consumer);
		if (recording->tree || uplink->phase == UPLINK_REFUSED)
			break;
		uplink_start_again(uplink);
	}
	take_over(recording);
	return THREAD_FOR_EVER;
}

/* A daemon outlives `sigwalk record`, and then writes a file of its own. That replaces the one
 * which the command wrote for it, but must not repeat what is in a merged one. */
static uint64_t send_to_record(struct recording *recording, bool is_asked)
{
	struct uplink *uplink = &recording->to_record;
	struct sink *file = &recording->sinks[SINK_FILE];
	bool was_going = uplink->phase == UPLINK_READY || uplink->phase == UPLINK_CONNECTED;
	uint64_t pause = uplink_tend(uplink, &recording->subscription, is_asked);

	if (!was_going || uplink->phase <= UPLINK_CONNECTED)
		return pause;
	if (uplink->was_merged)
		cursor_follow(&file->cursor, &uplink->cursor, &uplink->delivered);
	recording->drops_held = uplink->was_merged;
	cursor_close(&uplink->cursor);
	return THREAD_FOR_EVER;
}

static bool is_wanted(const struct recording *recording, const struct sink *sink)
{
	return recording->owns_outputs &&
	       (sink != &recording->sinks[SINK_LISTEN] || recording->has_port);
}

static void wake_if_wanted(struct recording *recording, struct sink *sink)
{
	struct error error;

	if (is_continuous(sink) && is_wanted(recording, sink) && workers_wake(sink, &error))
		outage_report(&recording->want_of_threads, error.text, "samples wait in memory");
	if (sink->is_dormant && sink->cursor.is_behind)
		cursor_gather(&sink->cursor);
}

/* Nobody can ask for its samples after an exit, which is then spared adding them up. */
static bool has_last_work(const struct recording *recording, const struct sink *sink)
{
	const struct subscription *subscription = &recording->subscription;

	if (is_continuous(sink))
		return recording->owns_outputs && sink != &recording->sinks[SINK_LISTEN];
	return !subscription->was_cut_short || (recording->to_record.phase != UPLINK_DELIVERED &&
						(subscription->stream->consumer.log.samples ||
						 options_are_first_process(&recording->options)));
}

static void end(struct recording *recording)
{
	atomic_uint *busy = recording->busy;

	if (!recording->to_record.was_merged)
		uplink_await_hang_up(&recording->to_record);
	uplink_close(&recording->to_record);
	uplink_close(&recording->to_owner);
	for_each_sink(sink, recording) {
		if (sink->is_dormant && has_last_work(recording, sink))
			workers_run_last(sink);
		else if (sink->is_dormant)
			workers_dismiss(sink);
	}
	recording_release(recording);
	runtime_count_down(busy);
}

static uint64_t send_rows(struct subscription *subscription, bool is_asked)
{
	struct recording *recording = recording_of(subscription);
	uint64_t pause = send_to_record(recording, is_asked);

	if (!recording->owns_outputs) {
		uint64_t other = send_to_owner(recording, is_asked);

		pause = MIN(pause, other);
	}
	if (subscription->is_over) {
		end(recording);
		return THREAD_FOR_EVER;
	}
	for_each_sink(sink, recording)
		if (sink->is_dormant)
			wake_if_wanted(recording, sink);
	return pause;
}

static uint64_t receive_rows(struct subscription *subscription, bool is_last)
{
	struct recording *recording = recording_of(subscription);
	struct tree *tree = recording->tree;

	if (tree && is_last) {
		recording->tree = NULL;
		tree_close(tree);
	}
	return recording->tree ? tree_receive(tree) : THREAD_FOR_EVER;
}

static void begin(struct subscription *subscription)
{
	struct recording *recording = recording_of(subscription);
	const struct uplink *uplink = &recording->to_owner;

	recording->references++;
	(*recording->busy)++;
	thread_set_flag(&recording->is_decided);
	if (recording->owns_outputs && uplink->phase && can_serve_others(recording))
		recording->tree =
			tree_open(uplink->address, uplink->secret, &subscription->stream->consumer);
}

void ownership_prepare(struct recording *recording)
{
	static const struct subscriber subscriber = { begin, receive_rows, send_rows };
	const struct options *options = &recording->options;
	struct subscription *subscription = &recording->subscription;
	bool is_first = options_are_first_process(options);

	subscription->subscriber = &subscriber;
	if (*options->collector && *options->out) {
		uplink_prepare(&recording->to_record, options->collector, options->sampling.events);
		/* So that a command which calls _exit at once still has its file. */
		recording->to_record.is_eager = is_first;
		subscription->cursors[CURSOR_TO_RECORD] = &recording->to_record.cursor;
	}
	if (*options->tree && options_are_continuous(options))
		uplink_prepare(&recording->to_owner, options->tree, options->sampling.events);
	recording->to_owner.is_for_owner = true;
	recording->owns_outputs = is_first || !recording->to_owner.phase;
	recording->has_port = is_first;
	if (!recording->owns_outputs)
		subscription->cursors[CURSOR_TO_OWNER] = &recording->to_owner.cursor;
	for_each_sink(sink, recording)
		if (recording->owns_outputs || !is_continuous(sink))
			subscription->cursors[sink - recording->sinks] = &sink->cursor;
	if (!*options->dir)
		return;
	recording->journal = (struct cursor){ options->sampling.events, .takes_foreign = true };
	subscription->urgent = &recording->sinks[SINK_WINDOWS].cursor;
	if (recording->owns_outputs)
		subscription->cursors[CURSOR_OF_JOURNAL] = &recording->journal;
}
