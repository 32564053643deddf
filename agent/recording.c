#include "agent/recording.h"

#include "agent/feed.h"
#include "os/log.h"

#include <pthread.h>
#include <stdlib.h>

struct recording {
	struct feed_reader *reader;
	pthread_mutex_t lock; /* taken under the feed's; guards the rest */
	struct bundle bundle;
	bool has_failed;
};

static bool add_slice(enum event event, struct profile *slice, bool is_last, void *context)
{
	struct recording *recording = context;
	struct error error;

	pthread_mutex_lock(&recording->lock);

	/* Most recordings are one slice, and a copy would double their memory. */
	bool keeps = is_last && !recording->bundle.profiles[event];

	if (keeps) {
		recording->bundle.profiles[event] = slice;
	} else if (bundle_add(&recording->bundle, event, slice, &error) && !recording->has_failed) {
		log_line("the recording is incomplete: %s", error.text);
		recording->has_failed = true;
	}
	pthread_mutex_unlock(&recording->lock);
	return keeps;
}

int recording_start(const struct sampling *wants, struct recording **recording, struct error *error)
{
	struct recording *started = malloc(sizeof(*started));

	if (!started)
		return error_from_errno(error, "cannot start recording");
	*started = (struct recording){ .lock = PTHREAD_MUTEX_INITIALIZER };

	int err = feed_join(wants, add_slice, started, &started->reader, error);

	if (err)
		free(started);
	else
		*recording = started;
	return err;
}

struct bundle recording_take(struct recording *recording)
{
	feed_cut();
	pthread_mutex_lock(&recording->lock);

	struct bundle taken = recording->bundle;

	recording->bundle = (struct bundle){ 0 };
	pthread_mutex_unlock(&recording->lock);
	return taken;
}

int recording_copy(struct recording *recording, struct bundle *copy, struct error *error)
{
	feed_cut();
	pthread_mutex_lock(&recording->lock);

	int err = bundle_add_all(copy, &recording->bundle, error);

	pthread_mutex_unlock(&recording->lock);
	return err;
}

struct bundle recording_stop(struct recording *recording)
{
	feed_leave(recording->reader);

	struct bundle rest = recording->bundle;

	free(recording);
	return rest;
}
