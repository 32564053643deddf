/* process_labels.h - what a profile says of its whole process: service, host, pid and the option
 * `label`. These are comments, until a merge with another process moves them to the samples.
 * Context: thread. */
#pragma once

#include "pprof/model.h"

/* Of the process, or NULL. A sample's own label of that key goes before it. */
const char *process_label(const struct profile *profile, const char *key);
/* The sample's own label, else its process's; or NULL. */
const char *process_label_of_sample(const struct profile *profile, uint32_t sample,
				    const char *key);

struct process_label {
	char key[128];
	const char *value;
};

/* False if the comment of that index is no label. */
bool process_label_at(const struct profile *profile, size_t comment, struct process_label *label);

/* The labels that a sum needs on its samples. Each multiplies the samples by its values. */
struct label_needs {
	bool (*has)(const char *key, const void *context); /* NULL: all of them */
	const void *context;
};

/* After the last merge: the comment "merged KEY" lists the values of each label that has moved. */
void process_labels_list_merged(struct profile *profile);
/* As profile_merge, but what differs between the two processes leaves the comments. It may replace
 * `*into`. With `is_first`, that is yet of no process. */
int process_labels_merge(struct profile **into, bool is_first, const struct profile *from,
			 struct label_needs needs, struct error *error);
