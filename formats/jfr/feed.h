/* feed.h - a file's chunks in turn. The next is read and indexed, on a thread of its own, while the
 * caller works on this one. Context: thread. */
#pragma once

#include "formats/jfr/chunk.h"
#include "platform/base/error.h"
#include "platform/os/thread.h"

#include <pthread.h>
#include <stdio.h>

struct jfr_load {
	FILE *in;
	uint8_t *bytes;
	size_t size, capacity;
	bool is_whole; /* then `chunk` is open, and `err` is from that */
	int err;
	struct error error;
	struct jfr_chunk chunk;
};

/* Zero it, and set `in`. */
struct jfr_feed {
	FILE *in;
	struct jfr_load loads[2];
	size_t turn;
	struct joinable thread;
	bool is_loading;
};

/* Good until the next call. After one that is not whole there are no more: it has the bytes that
 * were left over, or an error. */
struct jfr_load *jfr_feed_next(struct jfr_feed *feed);
void jfr_feed_close(struct jfr_feed *feed);
