/* otlp_dictionary.h - the tables that all profiles of one OTLP request share. Context: thread.
 *
 * Entry 0 of each table is its zero value, and a profile's ids count from 1, so its strings,
 * functions, mappings and locations keep their numbers. */
#pragma once

#include "otlp.pb-c.h"
#include "pprof/messages.h"
#include "pprof/model.h"

/* The first initialiser of a message with no string fields. */
#define OTLP_DESCRIPTOR(message) (&otlp__##message##__descriptor)
#define OTLP_BASE(message) .base.descriptor = OTLP_DESCRIPTOR(message)

/* Set the profile, which gains strings and is marked if memory runs out, and zero the rest. */
struct otlp_dictionary {
	struct profile *profile;
	struct intern attributes, links, stacks;
};

/* Each returns an index. */
uint32_t otlp_attribute(struct otlp_dictionary *dictionary, const char *key, const char *value);
uint32_t otlp_stack(struct otlp_dictionary *dictionary, uint32_t sample);
/* Zero unless `trace` is hexadecimal or a W3C traceparent. The span is the traceparent's, or else
 * `span` if that is hexadecimal, or else `own_span`. */
uint32_t otlp_link(struct otlp_dictionary *dictionary, const char *trace, const char *span,
		   uint64_t own_span);

void otlp_dictionary_write(struct otlp_dictionary *dictionary, struct writer *out);
void otlp_dictionary_clear(struct otlp_dictionary *dictionary);
