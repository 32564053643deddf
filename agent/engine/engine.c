#include "agent/engine/engine.h"

#include "agent/sinks/uplink.h"
#include "agent/sinks/windows.h"
#include "agent/store/bundle_file.h"
#include "platform/os/clock.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#define LINE_TIMEOUT (100 * MILLISECOND)

enum {
	MAX_RECORDINGS = 8,
	/* Of those that have ended and written their files, and that nobody has stopped. */
	MAX_SPENT = 64,
};

static void put_first(struct engine *engine, struct recording *recording)
{
	recording->older = engine->newest;
	engine->newest = recording;
}

/* False if it was not on the list. */
static bool take_out(struct engine *engine, const struct recording *recording)
{
	struct recording **link = &engine->newest;

	while (*link && *link != recording)
		link = &(*link)->older;
	if (!*link)
		return false;
	*link = recording->older;
	if (engine->followed == recording)
		engine->followed = NULL;
	return true;
}

static int check_room_for(const struct engine *engine, const struct options *options,
			  struct error *error)
{
	bool is_continuous = options_are_continuous(options);
	size_t count = 0;

	for (const struct recording *each = engine->newest; each; each = each->older) {
		const struct options *other = &each->options;

		if (recording_is_spent(each) || each->is_unwritten)
			continue;
		if (++count == MAX_RECORDINGS)
			return error_set(error, EBUSY,
					 "%d recordings are running already: stop one first",
					 MAX_RECORDINGS);
		if (is_continuous && options_are_continuous(other))
			return error_set(error, EBUSY,
					 "continuous profiling is on already: stop it first");
		if (strcmp(options->out, other->out) == 0 &&
		    (*options->out || is_continuous == options_are_continuous(other)))
			return error_set(error, EBUSY,
					 "this recording is running already: stop it first, or "
					 "use 'sigwalk record -p' beside it");
	}
	return 0;
}

/* Once there is a newer one, a spent recording is only a name for `stop` to collect. */
static void shrink_spent(struct engine *engine)
{
	size_t count = 0;

	for (struct recording *each = engine->newest->older, *older; each; each = older) {
		older = each->older;
		if (each->is_unwritten) {
			take_out(engine, each);
			recording_release(each);
			continue;
		}
		if (!recording_is_spent(each))
			continue;
		recording_forget(each);
		if (++count > MAX_SPENT) {
			take_out(engine, each);
			recording_release(each);
		}
	}
}

/* It has its place while it starts, but no lock is held, since its outputs may be stuck. An `*id`
 * of zero gets the next. */
static int add_recording(struct engine *engine, struct recording *recording, unsigned *id,
			 struct error *error)
{
	pthread_mutex_lock(&engine->lock);

	int err = check_room_for(engine, &recording->options, error);

	if (!err)
		put_first(engine, recording);
	pthread_mutex_unlock(&engine->lock);
	if (err)
		return err;
	err = recording_start(recording, &engine->stream, error);
	pthread_mutex_lock(&engine->lock);
	take_out(engine, recording);
	if (!err) {
		put_first(engine, recording);
		*id = recording->id = *id ?: ++engine->last_id;
		if (recording->options.first_pid)
			engine->followed = recording;
		shrink_spent(engine);
	}
	pthread_mutex_unlock(&engine->lock);
	return err;
}

void engine_run(struct engine *engine, const _Atomic uint64_t *crowded)
{
	struct stream *stream = &engine->stream;

	for (uint64_t pause = 0; runtime_rest(pause) || stream->subscriptions;) {
		bool was_restored = engine->runtime.was_restored;
		bool gives_way = was_restored || (engine->is_descendant && crowded && *crowded);

		if (was_restored && !stream->is_closed)
			log_line("the profile of process %d ends here: it was restored from a "
				 "checkpoint. Attach to profile it again",
				 getpid());
		if (gives_way)
			stream->is_closed = true;
		pause = stream_turn(stream);
		server_tend(engine);
		if (gives_way && !engine->busy)
			break;
	}
	server_close(engine);
}

void engine_direct_log(const struct options *options)
{
	if (!options_are_first_process(options))
		log_allow_stderr("none");
	if (*options->collector)
		log_to_collector(uplink_log, options->collector);
	if (*options->log)
		log_to_file(options->log);
}

static int apply_process_options(struct engine *engine, const struct options *options,
				 struct error *error)
{
	int err = *options->log && options_are_first_process(options) ? log_check_file(options->log)
								      : 0;

	if (err && !recording_outlasts(options, err))
		return error_set(error, -err, "log: cannot write %s: %s", options->log,
				 strerror(-err));
	if (err) {
		log_line("log: cannot write %s: %s; trying again for each line", options->log,
			 strerror(-err));
		log_flush(LINE_TIMEOUT);
	}
	engine_direct_log(options);
	if (options->has_control)
		server_open(engine);
	else
		server_turn_off(engine);
	return 0;
}

static int refuse_if_exiting(const struct engine *engine, struct error *error)
{
	return engine->stream.is_closed ? error_set(error, ESHUTDOWN, "the process is exiting") : 0;
}

int engine_start(struct engine *engine, const struct options *options, unsigned *id,
		 struct error *error)
{
	int err = refuse_if_exiting(engine, error) ?: apply_process_options(engine, options, error);

	*id = 0;
	if (err || options->idle)
		return err;

	struct recording *recording = recording_new(options, &engine->busy);

	if (!recording)
		return error_from_errno(error, "cannot start");
	err = add_recording(engine, recording, id, error);
	if (err)
		recording_release(recording);
	return err;
}

static struct recording *take_one_cut_short(struct engine *engine)
{
	struct recording *oldest = NULL;

	pthread_mutex_lock(&engine->lock);
	for (struct recording *each = engine->newest; each; each = each->older)
		if (each->id && each->subscription.was_cut_short)
			oldest = each;
	if (oldest)
		take_out(engine, oldest);
	pthread_mutex_unlock(&engine->lock);
	return oldest;
}

void engine_resume(struct engine *engine)
{
	struct error error = { "out of memory" };

	for (struct recording *old; (old = take_one_cut_short(engine)); recording_release(old)) {
		struct recording *next = recording_new_resumed(old);
		unsigned id = old->id;

		if (next && add_recording(engine, next, &id, &error) == 0)
			continue;
		log_line("recording %u has ended: %s", id, error.text);
		if (next)
			recording_release(next);
	}
}

/* Holding the lock. */
static struct recording *find(const struct engine *engine, unsigned id, uint64_t last_ns,
			      struct error *error)
{
	struct recording *found = engine->newest;

	while (found && (id ? found->id != id : !found->id || !recording_keeps(found, last_ns)))
		found = found->older;
	if (found && recording_keeps(found, last_ns))
		return found;
	if (id && !found)
		error_set(error, ENOENT, "there is no recording %u: see 'sigwalk status'", id);
	else if (last_ns)
		error_set(error, ENOENT, "the %s keeps no past: start it with dir, listen or push",
			  id ? "recording" : "process");
	else
		error_set(error, ENOENT, "nothing is being recorded: start a recording first");
	return NULL;
}

struct recording *engine_find(struct engine *engine, unsigned id, uint64_t last_ns,
			      struct error *error)
{
	pthread_mutex_lock(&engine->lock);

	struct recording *recording = find(engine, id, last_ns, error);

	if (recording)
		recording->references++;
	pthread_mutex_unlock(&engine->lock);
	return recording;
}

void engine_forget(struct engine *engine, struct recording *recording)
{
	pthread_mutex_lock(&engine->lock);

	bool was_listed = take_out(engine, recording);

	pthread_mutex_unlock(&engine->lock);
	if (was_listed)
		recording_release(recording);
}

int engine_stop(struct engine *engine, struct error *error)
{
	const char *files;

	pthread_mutex_lock(&engine->lock);

	struct recording *recording = find(engine, 0, 0, error), *unwritten = NULL;

	if (recording && recording->is_unwritten) {
		take_out(engine, unwritten = recording);
		recording = find(engine, 0, 0, error);
	}
	if (recording)
		take_out(engine, recording);
	pthread_mutex_unlock(&engine->lock);
	if (unwritten)
		recording_release(unwritten);
	if (!recording)
		return -ENOENT;

	int err = recording_stop(recording, &files, error);

	if (!err || err == -ETIMEDOUT) {
		recording_release(recording);
		return err;
	}
	pthread_mutex_lock(&engine->lock);
	recording->is_unwritten = true;
	put_first(engine, recording);
	pthread_mutex_unlock(&engine->lock);
	return err;
}

int engine_save(struct engine *engine, const char *pattern, struct error *error)
{
	/* A file begun during the exit would be left half written. */
	int err = refuse_if_exiting(engine, error);
	struct recording *recording = err ? NULL : engine_find(engine, 0, 0, error);

	if (!recording)
		return err ?: -ENOENT;

	struct bundle_target target = { pattern, getpid(), .threads = recording->options.threads };
	struct bundle bundle = { 0 };

	err = recording_dump(recording, 0, &bundle, error);
	recording_release(recording);
	err = err ?: bundle_save(&bundle, &target, error);
	bundle_clear(&bundle);
	return err;
}

/* A reference to the newest that has started and is wanted, or NULL. */
static struct recording *find_if(struct engine *engine, bool (*is_wanted)(const struct recording *))
{
	pthread_mutex_lock(&engine->lock);

	struct recording *found = engine->newest;

	while (found && !(found->id && is_wanted(found)))
		found = found->older;
	if (found)
		found->references++;
	pthread_mutex_unlock(&engine->lock);
	return found;
}

static bool goes_to_record(const struct recording *recording)
{
	return recording->to_record.phase;
}

void engine_flush(struct engine *engine)
{
	struct recording *sending = find_if(engine, goes_to_record);

	if (!sending)
		return;
	stream_deliver(&sending->subscription);
	recording_release(sending);
}

static bool goes_to_journal(const struct recording *recording)
{
	return recording->subscription.urgent && recording_is_running(recording);
}

void engine_expect_kill(struct engine *engine, uint64_t timeout_ns)
{
	struct recording *continuous = find_if(engine, goes_to_journal);

	engine_flush(engine);
	if (!continuous)
		return;
	stream_deliver(&continuous->subscription);
	if (continuous->owns_outputs)
		windows_await_journals(&continuous->sinks[SINK_WINDOWS], timeout_ns);
	recording_release(continuous);
}
