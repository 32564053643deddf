/* collector.h - takes in the rows and log lines that a launched command and its children send,
 * and writes their files. */
#pragma once

#include "cli/family.h"

#include <sys/types.h>

struct collector;

/* Opens its socket, and sets the option that leads processes to it. */
int collector_open(struct options *options, struct family_style style, struct collector **collector,
		   struct error *error);

/* Starts its threads. `first` is the command's process. */
int collector_start(struct collector *collector, pid_t first, struct error *error);

/* Writes the files with their summary, and frees.
 * -ENODATA, and no sentence, if no process sent anything. */
int collector_finish(struct collector *collector, struct family_usage usage, struct error *error);
