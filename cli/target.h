/* target.h - the running process that a command is about. */
#pragma once

#include "cli/attach/client.h"
#include "control/options/options.h"

struct target {
	struct process process;
	int socket;
	bool is_jvm; /* known only during an attach */
};

/* Call target_close afterwards, on failure too. */
int target_open(struct target *target, pid_t pid, struct error *error);
void target_close(struct target *target);

/* Connects, sends a request and takes the first batch, as wire_receive_batch does. */
int target_ask(struct target *target, enum wire_type type, const char *text, struct bundle *bundle,
	       char **answer, struct error *error);

/* Sends WIRE_START or WIRE_RECORD, after loading the library if the target lacks it. */
int target_begin(struct target *target, enum wire_type type, const struct options *options,
		 char **answer, struct error *error);
