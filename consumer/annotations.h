/* annotations.h - reads what a record holds before its trace: the program's labels and spans, and
 * the class that was allocated or waited for. Context: the consumer. */
#pragma once

#include "consumer/stack.h"
#include "sampler/labels.h"
#include "sampler/sample.h"

/* Returns how many labels it gave, at most LABELS_MOST. A class becomes the stack's leaf, so that
 * every format shows it. */
size_t annotations_read(struct stack_reader *reader, struct slice *slice,
			const struct sample_header *header, struct stack *stack,
			struct profile_label *labels);

/* Adds the spans of a record, or of a copy of it, to the slice. Returns the innermost, or 0. */
uint32_t annotations_read_spans(struct stack_reader *reader, struct slice *slice,
				const struct sample_header *header);
