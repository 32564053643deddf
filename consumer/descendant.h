/* descendant.h - enters the rows of another process of the tree in our log. Nothing that it sends
 * is trusted. Context: the consumer. */
#pragma once

#include "consumer/log/batch.h"

struct consumer;

struct descendant {
	struct consumer *consumer;
	struct descendant *next, **link; /* in the consumer's list */
	struct writer labels;		 /* that each of its rows gets */
	struct batch_decoder decoder;
	struct translation ids;
	uint64_t generation; /* ours, which `ids` lead to */
	/* As at its latest checkpoint, with the ids of that generation of its own. */
	struct row *levels;
	size_t level_count, level_capacity;
	uint64_t level_generation;
};

/* Of a zeroed one. */
void descendant_begin(struct descendant *descendant, struct consumer *consumer, int pid,
		      const char *name);
/* It may never have begun. What it had in use no longer is. */
void descendant_end(struct descendant *descendant);

int descendant_read(struct descendant *descendant, const void *batch, size_t size,
		    struct error *error);
/* For samples that it could send only as a sum. */
void descendant_lose(struct descendant *descendant, enum event event, uint64_t count,
		     uint64_t amount);

/* The memory that it takes here. */
size_t descendant_bytes(const struct descendant *descendant);

/* After the checkpoint of that event. */
void descendants_add_levels(struct consumer *consumer, enum event event);
