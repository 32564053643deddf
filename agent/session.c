#include "agent/session.h"

#include "agent/recording.h"
#include "agent/uplink.h"
#include "control/wire.h"
#include "options/pattern.h"
#include "os/clock.h"
#include "os/log.h"
#include "os/thread.h"

#include <errno.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#define FOR_EVER (UINT64_MAX / 4)

struct session {
	struct options options;
	pthread_t thread;
	sem_t stop;
	atomic_bool has_ended; /* after which the result is settled */

	pthread_mutex_t lock; /* guards the three readers */
	struct recording *whole;
	struct recording *unsent; /* while `sigwalk record` takes slices */
	struct continuous *continuous;

	struct session_result result;
	struct error error;
	int err;
};

static bool is_first_process(const struct options *options)
{
	return !options->first_pid || options->first_pid == (unsigned)getpid();
}

static void discard(struct recording **recording)
{
	if (!*recording)
		return;

	struct bundle rest = recording_stop(*recording);

	bundle_clear(&rest);
	*recording = NULL;
}

static void stop_continuous(struct session *session)
{
	struct continuous *continuous = session->continuous;

	/* First, so that the child of a fork never abandons what is half freed. */
	session->continuous = NULL;
	if (continuous)
		continuous_stop(continuous);
}

static void save(struct session *session)
{
	const struct options *options = &session->options;
	struct session_result *result = &session->result;
	struct bundle_target target = { options->out, getpid(),
					!is_first_process(options) || *options->collector,
					options->threads };
	char path[PATH_MAX];

	/* A script runs many programs that are over before their first sample. */
	if (!is_first_process(options) && bundle_samples(&result->bundle) == 0)
		return;
	session->err = bundle_save(&result->bundle, &target, &session->error);
	if (session->err) {
		log_line("%s", session->error.text);
		return;
	}
	for (enum event event = 0; event < EVENT_COUNT; event++) {
		size_t used = strlen(result->files);

		if (result->bundle.profiles[event] &&
		    !bundle_path(&result->bundle, event, &target, path, &session->error))
			snprintf(result->files + used, sizeof(result->files) - used, "%s%.900s",
				 used ? ", " : "", path);
	}
}

/* True if `sigwalk record` now has every sample, and so writes the files. */
static bool send_rest(struct session *session, bool time_is_up)
{
	if (!session->unsent)
		return false;

	struct bundle rest = recording_stop(session->unsent);
	int err = uplink_send(session->options.collector, &rest,
			      time_is_up ? WIRE_TIME_UP : WIRE_LAST, &session->error);

	session->unsent = NULL;
	bundle_clear(&rest);
	return !err;
}

static void finish(struct session *session, bool time_is_up)
{
	pthread_mutex_lock(&session->lock);

	bool is_delivered = send_rest(session, time_is_up);

	if (session->whole) {
		session->result.bundle = recording_stop(session->whole);
		session->whole = NULL;
		if (*session->options.out && !is_delivered)
			save(session);
	}
	if (time_is_up && *session->options.out && !session->err)
		bundle_clear(&session->result.bundle);
	stop_continuous(session);
	atomic_store(&session->has_ended, true);
	pthread_mutex_unlock(&session->lock);
}

/* True if there will be more to send. */
static bool send_slice(struct session *session)
{
	struct error unused;

	pthread_mutex_lock(&session->lock);
	if (session->unsent) {
		struct bundle slices = recording_take(session->unsent);

		/* A daemon outlives `sigwalk record`, and then writes its own files. */
		if (uplink_send(session->options.collector, &slices, WIRE_SLICE, &unused))
			discard(&session->unsent);
		bundle_clear(&slices);
	}

	bool goes_on = session->unsent;

	pthread_mutex_unlock(&session->lock);
	return goes_on;
}

void session_flush(struct session *session)
{
	send_slice(session);
}

static void *run(void *argument)
{
	struct session *session = argument;
	uint64_t start = clock_ns(CLOCK_MONOTONIC), now = start;
	uint64_t end =
		session->options.duration_ns ? start + session->options.duration_ns : FOR_EVER;
	bool is_sending = *session->options.collector;

	while (now < end) {
		uint64_t wake = is_sending ? MIN(end, now + uplink_period(now - start)) : end;

		if (thread_wait(&session->stop, wake))
			break;
		is_sending = is_sending && send_slice(session);
		now = clock_ns(CLOCK_MONOTONIC);
	}
	finish(session, now >= end);
	return NULL;
}

static int start_readers(struct session *session, struct error *error)
{
	const struct options *options = &session->options;
	int err = 0;

	if (*options->out && !*options->collector && is_first_process(options))
		err = pattern_check_writable(options->out, getpid(), options->sampling.events,
					     error);
	if (!err && continuous_wanted(options))
		err = continuous_start(options, &session->continuous, error);
	if (!err && (*options->out || !continuous_wanted(options)))
		err = recording_start(&options->sampling, &session->whole, error);
	if (!err && *options->collector)
		err = recording_start(&options->sampling, &session->unsent, error);
	/* So that a command which calls _exit at once still has its file. */
	if (!err && is_first_process(options))
		send_slice(session);
	return err;
}

int session_start(const struct options *options, struct session **session, struct error *error)
{
	struct session *started = calloc(1, sizeof(*started));

	if (!started)
		return error_from_errno(error, "cannot start");
	started->options = *options;
	/* One process can have the port. */
	if (!is_first_process(options))
		started->options.listen[0] = '\0';
	pthread_mutex_init(&started->lock, NULL);
	sem_init(&started->stop, 0, 0);

	int err = start_readers(started, error);

	if (!err && (err = thread_start(&started->thread, "sigwalk-session", run, started)))
		error_set(error, -err, "cannot start a thread: %s", strerror(-err));
	if (err) {
		discard(&started->unsent);
		discard(&started->whole);
		stop_continuous(started);
		free(started);
		return err;
	}
	*session = started;
	return 0;
}

const struct options *session_options(const struct session *session)
{
	return &session->options;
}

bool session_is_running(const struct session *session)
{
	return !atomic_load(&session->has_ended);
}

bool session_is_spent(const struct session *session)
{
	return !session_is_running(session) && !bundle_events(&session->result.bundle);
}

static int dump_recent(struct session *session, uint64_t last_ns, struct bundle *bundle,
		       struct error *error)
{
	int err = 0;

	for (enum event event = 0; !err && event < EVENT_COUNT; event++)
		if (session->options.sampling.events & EVENT_BIT(event))
			err = continuous_recent(session->continuous, event, last_ns,
						&bundle->profiles[event], error);
	return err == -ENOENT ? -EIO : err;
}

int session_dump(struct session *session, uint64_t last_ns, struct bundle *bundle,
		 struct error *error)
{
	int err = -ENOENT;

	pthread_mutex_lock(&session->lock);
	if (!last_ns && session->whole)
		err = recording_copy(session->whole, bundle, error);
	else if (!last_ns && bundle_events(&session->result.bundle))
		err = bundle_add_all(bundle, &session->result.bundle, error);
	else if (session->continuous)
		err = dump_recent(session, last_ns ? last_ns : session->options.every_ns, bundle,
				  error);
	pthread_mutex_unlock(&session->lock);
	return err;
}

bool session_status(struct session *session, struct continuous_status *status)
{
	pthread_mutex_lock(&session->lock);

	bool is_continuous = session->continuous;

	if (is_continuous)
		*status = continuous_status(session->continuous);
	pthread_mutex_unlock(&session->lock);
	return is_continuous;
}

int session_stop(struct session *session, struct session_result *result, struct error *error)
{
	sem_post(&session->stop);
	pthread_join(session->thread, NULL);

	int err = session->err;

	*result = session->result;
	*error = session->error;
	free(session);
	return err;
}

void session_exit(struct session *session, uint64_t deadline_ns)
{
	sem_post(&session->stop);
	/* Not a join, which may free the thread's memory. */
	while (session_is_running(session) && clock_ns(CLOCK_MONOTONIC) < deadline_ns)
		usleep(500);
	if (session_is_running(session))
		log_line("gave up waiting for the profile, so that the program can exit");
}

void session_abandon(struct session *session)
{
	if (session->continuous)
		continuous_abandon(session->continuous);
}
