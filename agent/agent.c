#include "agent/agent.h"

#include "options/pattern.h"
#include "os/clock.h"

#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>

enum {
	MAX_SESSIONS = 8
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static bool is_exiting;
/* Oldest first. The child of a fork reads them with no lock, so a slot never dangles. */
static struct session *_Atomic sessions[MAX_SESSIONS];
static size_t session_count;

static int stop_session(size_t index, struct session_result *result, struct error *error)
{
	struct session *session = sessions[index];

	for (session_count--; index < session_count; index++)
		sessions[index] = sessions[index + 1];
	sessions[session_count] = NULL;
	return session_stop(session, result, error);
}

/* Takes the lock, and frees the sessions whose time ran out. */
static void enter(void)
{
	struct session_result empty;
	struct error unused;

	pthread_mutex_lock(&lock);
	for (size_t i = session_count; i-- > 0;)
		if (session_is_spent(sessions[i]))
			stop_session(i, &empty, &unused);
}

static int leave(int result)
{
	pthread_mutex_unlock(&lock);
	return result;
}

static int check_room_for(const struct options *options, struct error *error)
{
	if (is_exiting)
		return error_set(error, ESHUTDOWN, "the process is exiting");
	if (session_count == MAX_SESSIONS)
		return error_set(error, EBUSY, "%d recordings are running already: stop one first",
				 MAX_SESSIONS);
	for (size_t i = 0; i < session_count; i++) {
		const struct options *other = session_options(sessions[i]);

		if (continuous_wanted(options) && continuous_wanted(other))
			return error_set(error, EBUSY,
					 "continuous profiling is on already: stop it first");
		if (strcmp(options->out, other->out) == 0 &&
		    (*options->out || continuous_wanted(options) == continuous_wanted(other)))
			return error_set(error, EBUSY,
					 "this recording is running already: stop it first, or "
					 "use 'sigwalk record -p' beside it");
	}
	return 0;
}

int agent_start(const struct options *options, struct error *error)
{
	struct session *session;

	enter();

	int err = check_room_for(options, error);

	if (!err)
		err = session_start(options, &session, error);
	if (!err)
		sessions[session_count++] = session;
	return leave(err);
}

static int refuse_idle(struct error *error)
{
	return error_set(error, ENOENT, "nothing is being recorded: start a recording first");
}

int agent_stop(struct session_result *result, struct error *error)
{
	*result = (struct session_result){ 0 };
	enter();
	return leave(session_count ? stop_session(session_count - 1, result, error)
				   : refuse_idle(error));
}

static int dump(uint64_t last_ns, struct bundle *bundle, bool *threads, struct error *error)
{
	for (size_t i = session_count; i-- > 0;) {
		int err = session_dump(sessions[i], last_ns, bundle, error);

		*threads = session_options(sessions[i])->threads;
		if (err != -ENOENT)
			return err;
	}
	if (last_ns)
		return error_set(error, ENOENT,
				 "the process keeps no past: start it with dir, listen or push");
	return refuse_idle(error);
}

int agent_dump(uint64_t last_ns, struct bundle *bundle, struct error *error)
{
	bool unused;

	enter();
	return leave(dump(last_ns, bundle, &unused, error));
}

int agent_save(const char *pattern, struct error *error)
{
	struct bundle_target target = { .pattern = pattern, .pid = getpid() };
	struct bundle bundle = { 0 };

	enter();

	int err = pattern_check(pattern, error);

	/* A file begun now would be left half written. */
	if (!err && is_exiting)
		err = error_set(error, ESHUTDOWN, "the process is exiting");
	if (!err)
		err = dump(0, &bundle, &target.threads, error);
	if (!err)
		err = bundle_save(&bundle, &target, error);
	bundle_clear(&bundle);
	return leave(err);
}

void agent_flush(void)
{
	enter();
	for (size_t i = 0; i < session_count; i++)
		session_flush(sessions[i]);
	leave(0);
}

static void print_continuous(const struct options *options, const struct continuous_status *status,
			     FILE *out)
{
	if (*options->dir)
		fprintf(out, "dir %s\nfiles_written %" PRIu64 "\nwrite_failures %" PRIu64 "\n",
			options->dir, status->files_written, status->write_failures);
	if (*options->listen)
		fprintf(out, "listen %s%s\nscrapes %" PRIu64 "\n",
			strchr(options->listen, ':') ? "" : "127.0.0.1:", options->listen,
			status->scrapes);
	/* Not the URL, which may hold a password. */
	if (*options->push)
		fprintf(out,
			"pushed %" PRIu64 "\npush_failures %" PRIu64 "\npush_dropped %" PRIu64 "\n",
			status->pushed, status->push_failures, status->push_dropped);
}

void agent_print_status(FILE *out)
{
	struct continuous_status status;
	const char *newest_out = NULL;

	enter();
	fprintf(out, "recordings %zu\n", session_count);
	for (size_t i = 0; i < session_count; i++) {
		const struct options *options = session_options(sessions[i]);

		if (*options->out)
			newest_out = options->out;
		if (session_status(sessions[i], &status))
			print_continuous(options, &status, out);
	}
	if (newest_out)
		fprintf(out, "out %s\n", newest_out);
	leave(0);
}

void agent_exit(uint64_t deadline_ns)
{
	struct timespec deadline = clock_timespec(deadline_ns);

	if (pthread_mutex_clocklock(&lock, CLOCK_MONOTONIC, &deadline) != 0)
		return;
	is_exiting = true;
	for (size_t i = session_count; i-- > 0;)
		session_exit(sessions[i], deadline_ns);
	leave(0);
}

const struct options *agent_forked(void)
{
	const struct options *followed = NULL;

	pthread_mutex_init(&lock, NULL);
	is_exiting = false;
	session_count = 0;
	for (size_t i = 0; i < MAX_SESSIONS; i++) {
		struct session *session = sessions[i];

		if (!session)
			continue;
		if (session_options(session)->first_pid && session_is_running(session))
			followed = session_options(session);
		session_abandon(session);
		sessions[i] = NULL;
	}
	return followed;
}
