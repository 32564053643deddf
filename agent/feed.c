#include "agent/feed.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/param.h>

struct feed_reader {
	struct feed_reader *next;
	struct sampling wants;
	feed_slice_fn *on_slice;
	void *context;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct feed_reader *readers; /* newest first */

/* Where readers cannot all have their way the oldest has, so that a newcomer disturbs nobody. */
static struct sampling combined_wants(void)
{
	struct sampling all = { 0 };

	for (const struct feed_reader *reader = readers; reader; reader = reader->next) {
		const struct sampling *wants = &reader->wants;

		for (enum event event = 0; event < EVENT_COUNT; event++) {
			bool is_first = !(all.events & EVENT_BIT(event));

			if (wants->events & EVENT_BIT(event) &&
			    (is_first || wants->interval[event] < all.interval[event]))
				all.interval[event] = wants->interval[event];
		}
		all.events |= wants->events;
		all.depth = MAX(all.depth, wants->depth);
		all.engine = wants->engine;
		all.walker = wants->walker;
		all.signal = wants->signal;
		all.show_hidden = wants->show_hidden;
	}
	return all;
}

static int configure(struct error *error)
{
	struct sampling config = combined_wants();

	return consumer_configure(&config, error);
}

static void deliver(void)
{
	struct profile *slices[EVENT_COUNT] = { 0 };

	if (!readers)
		return;
	consumer_cut(slices);
	for (enum event event = 0; event < EVENT_COUNT; event++) {
		bool kept = false;

		for (struct feed_reader *reader = readers; slices[event] && reader;
		     reader = reader->next)
			if (reader->wants.events & EVENT_BIT(event))
				kept = reader->on_slice(event, slices[event], !reader->next,
							reader->context);
		if (!kept)
			profile_free(slices[event]);
	}
}

int feed_join(const struct sampling *wants, feed_slice_fn *on_slice, void *context,
	      struct feed_reader **reader, struct error *error)
{
	struct feed_reader *joined = malloc(sizeof(*joined));

	if (!joined)
		return error_from_errno(error, "cannot start sampling");
	pthread_mutex_lock(&lock);
	deliver();
	*joined = (struct feed_reader){ readers, *wants, on_slice, context };
	readers = joined;

	int err = configure(error);

	if (err) {
		readers = joined->next;
		free(joined);
	} else {
		*reader = joined;
	}
	pthread_mutex_unlock(&lock);
	return err;
}

void feed_cut(void)
{
	pthread_mutex_lock(&lock);
	deliver();
	pthread_mutex_unlock(&lock);
}

void feed_leave(struct feed_reader *reader)
{
	struct feed_reader **link = &readers;
	struct error unused;

	pthread_mutex_lock(&lock);
	deliver();
	while (*link && *link != reader)
		link = &(*link)->next;
	if (*link)
		*link = (*link)->next;
	/* If asking for less fails, the others still get what they want. */
	configure(&unused);
	pthread_mutex_unlock(&lock);
	free(reader);
}

void feed_forked(void)
{
	pthread_mutex_init(&lock, NULL);
	readers = NULL;
}
