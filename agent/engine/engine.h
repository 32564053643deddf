/* engine.h - the one object that owns sigwalk's state in a host: its threads, the stream, the
 * recordings and the control channel. The child of a fork abandons it whole, and makes another. */
#pragma once

#include "agent/engine/server.h"
#include "agent/sinks/recording.h"
#include "platform/os/runtime.h"

/* Zeroed but for its runtime's pid, it is ready for runtime_start. */
struct engine {
	struct stream stream;
	struct server server;
	atomic_uint busy; /* the sinks, clients and jobs that an exit waits for */

	pthread_mutex_t lock; /* for these two; only our own threads take it, and briefly */
	struct recording *newest;
	unsigned last_id;

	/* The child of a fork reads these with no lock: the recording that it is to follow, or the
	 * options that this process has yet to start. */
	const struct recording *_Atomic followed;
	const struct options *_Atomic inherited;

	bool is_descendant; /* it keeps to as few threads as it can */
	enum keeper_kind resumed_keeper;
	struct runtime runtime;
};

/* Context: any thread. Sends our lines where the options say. */
void engine_direct_log(const struct options *options);

/* Context: the base thread. Is the consumer, and tends the channel, until the runtime stops. A
 * descendant ends by itself, with its recordings, once `crowded` is set. That may be NULL. */
void engine_run(struct engine *engine, const _Atomic uint64_t *crowded);

/* Context: our own table, for the rest. An `id` of zero means the newest. */

/* Every way in comes here. Unless the finished options say `idle`, it starts a recording. */
int engine_start(struct engine *engine, const struct options *options, unsigned *id,
		 struct error *error);

/* Once the stream is no longer closed: goes on with the recordings that the closing cut short. */
void engine_resume(struct engine *engine);

/* A reference to a recording, or to the newest that keeps what is asked for: see recording_keeps.
 * NULL if there is none. */
struct recording *engine_find(struct engine *engine, unsigned id, uint64_t last_ns,
			      struct error *error);

/* Takes one that has been stopped off the list, which frees its samples. */
void engine_forget(struct engine *engine, struct recording *recording);

/* Stops the newest. One that cannot be written stays, to be saved, until the next start or stop. */
int engine_stop(struct engine *engine, struct error *error);

/* Writes the newest recording so far. */
int engine_save(struct engine *engine, const char *pattern, struct error *error);

/* Sends the newest samples to `sigwalk record`, if that is where they go. */
void engine_flush(struct engine *engine);
/* The same, and to the journals, for which it waits until the timeout. */
void engine_expect_kill(struct engine *engine, uint64_t timeout_ns);
