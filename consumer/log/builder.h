/* builder.h - adds rows up into a profile for each event. A name is hashed once for each profile,
 * and a row that repeats a stack is added by integer keys. Context: thread. */
#pragma once

#include "consumer/log/row.h"
#include "consumer/log/translation.h"
#include "pprof/bundle.h"

/* Zeroed but for the first three, it is empty. */
struct builder {
	bool keeps_times;
	bool only_sums;	 /* neither times nor the labels that name a thread or a pid */
	int64_t from_ms; /* samples from before this are left out */

	struct bundle bundle;
	struct translation translations[EVENT_COUNT];
	int err; /* the first failure */
};

void builder_add(struct builder *builder, const struct dictionary *dictionary,
		 const struct row *row);

/* Adds a profile that follows the rows so far, and takes it over. Refuses the sample types of
 * another event. */
int builder_adopt(struct builder *builder, enum event event, struct profile *profile,
		  struct error *error);

/* Hands over the profiles, on failure too, and leaves the builder empty. */
int builder_take(struct builder *builder, struct bundle *bundle, struct error *error);

void builder_clear(struct builder *builder);
