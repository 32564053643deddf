/* batch.h - rows as bytes, for journals and the wire. A batch holds only the dictionary's entries
 * that its rows need and that no earlier batch held. docs/reference/formats.md has the format.
 * Context: thread. */
#pragma once

#include "consumer/log/builder.h"
#include "platform/base/writer.h"

/* A zeroed one has sent nothing. */
struct batch_encoder {
	struct writer out;
	bool has_rows; /* in this batch */
	struct translation sent;
	uint32_t entries;
	int64_t previous_ms;
};

/* Begins the next batch in `out`. `covered` is the time of all the batches so far. */
void batch_begin(struct batch_encoder *encoder, const struct profile_info *covered,
		 bool keeps_times);
/* A failure shows in `out`, and spoils the later batches too. */
void batch_add(struct batch_encoder *encoder, const struct dictionary *dictionary,
	       const struct row *row);
void batch_encoder_clear(struct batch_encoder *encoder);

/* A zeroed one has received nothing. */
struct batch_decoder {
	struct builder builder;
	struct dictionary *dictionary;
	/* If given, it gets the rows in place of the builder. */
	void (*take_row)(void *context, const struct row *row);
	void *context;
};

/* Adds a batch, which is not trusted, to the builder. */
int batch_decode(struct batch_decoder *decoder, const void *bytes, size_t size,
		 struct error *error);
void batch_decoder_clear(struct batch_decoder *decoder);
