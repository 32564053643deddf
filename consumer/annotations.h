/* annotations.h - reads what a record holds before its trace: the program's labels and spans, and
 * the class that was allocated or waited for. Context: the consumer. */
#pragma once

#include "consumer/stack.h"
#include "sampler/sample.h"

struct consumer;

/* Adds keys and values to `labels`. A class becomes the stack's leaf, so that every format shows
 * it. */
void annotations_read(struct stack_reader *reader, const struct sample_header *header,
		      struct stack *stack, struct writer *labels);

/* Enters a record's spans in the dictionary, and appends a row for each that has ended. Returns the
 * innermost, or 0. */
uint32_t annotations_read_spans(struct consumer *consumer, const struct sample_header *header);
