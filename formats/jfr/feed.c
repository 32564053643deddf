#include "formats/jfr/feed.h"

#include "formats/jfr/jfr.h"
#include "platform/base/array.h"
#include "pprof/model.h"

#include <endian.h>
#include <stdlib.h>
#include <sys/param.h>

enum {
	MAX_CHUNK_BYTES = 1 << 30,
	READ_STEP = 1 << 20,
};

/* In steps, so that a size which is a lie takes no memory. */
static int read_up_to(struct jfr_load *load, size_t size)
{
	while (load->size < size && !feof(load->in)) {
		size_t step = MIN(size - load->size, READ_STEP);

		if (!array_reserve(load->bytes, load->capacity, load->size + step))
			return profile_explain(-ENOMEM, &load->error);
		load->size += fread(load->bytes + load->size, 1, step, load->in);
		if (ferror(load->in))
			return error_from_errno(&load->error, "cannot be read");
	}
	return 0;
}

/* Returns 1 if there is another whole chunk, 0 if not, or an error. */
static int load_chunk(struct jfr_load *load)
{
	struct jfr_header header;

	load->size = 0;

	int err = read_up_to(load, sizeof(header));

	if (err || load->size < sizeof(header) || !jfr_detect(load->bytes, load->size))
		return err;
	memcpy(&header, load->bytes, sizeof(header));

	uint64_t size = be64toh(header.size);

	if (be16toh(header.major) != 2)
		return error_set(&load->error, EINVAL,
				 "it is a JFR recording of version %u.%u; sigwalk reads version 2, "
				 "which OpenJDK has written since 11 and 8u262",
				 be16toh(header.major), be16toh(header.minor));
	/* The writer was stopped before it filled these in. */
	if (!header.metadata || !header.last_checkpoint || size <= sizeof(header))
		return 0;
	if (size > MAX_CHUNK_BYTES)
		return error_set(&load->error, EFBIG,
				 "a JFR chunk is larger than the limit of %d MiB",
				 MAX_CHUNK_BYTES >> 20);
	return read_up_to(load, size) ?: load->size == size;
}

static void *fill(void *argument)
{
	struct jfr_load *load = argument;

	jfr_chunk_close(&load->chunk);

	int outcome = load_chunk(load);

	load->is_whole = outcome > 0;
	load->err =
		load->is_whole ? jfr_chunk_open(&load->chunk, load->bytes, load->size) : outcome;
	return NULL;
}

struct jfr_load *jfr_feed_next(struct jfr_feed *feed)
{
	struct jfr_load *load = &feed->loads[feed->turn++ % 2],
			*next = &feed->loads[feed->turn % 2];

	if (feed->is_loading) {
		thread_join(&feed->thread);
	} else {
		load->in = next->in = feed->in;
		fill(load);
	}
	feed->is_loading = load->is_whole && thread_start(&feed->thread, "jfr", fill, next) == 0;
	return load;
}

void jfr_feed_close(struct jfr_feed *feed)
{
	if (feed->is_loading)
		thread_join(&feed->thread);
	for (size_t i = 0; i < ARRAY_COUNT(feed->loads); i++) {
		jfr_chunk_close(&feed->loads[i].chunk);
		free(feed->loads[i].bytes);
	}
}
