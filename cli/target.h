/* target.h - the running process that a command is about. */
#pragma once

#include "cli/attach/client.h"
#include "control/options/options.h"

struct target {
	struct process process;
	int socket;
	bool is_jvm;	 /* known only during an attach */
	bool is_checked; /* it runs this version */
};

/* Call target_close afterwards, on failure too. */
int target_open(struct target *target, pid_t pid, struct error *error);
void target_close(struct target *target);

/* These fail with -EPROTO, and name both versions, if the process's is not the command's. The
 * second asks it for its status. */
int target_check_status(pid_t pid, const char *status, struct error *error);
int target_check(struct target *target, struct error *error);

/* Connects, sends a request and takes the first reply, as client_ask does. */
int target_ask(struct target *target, enum wire_type type, const char *text, struct bundle *bundle,
	       char **answer, struct error *error);

/* Sends WIRE_START or WIRE_RECORD, after loading the library if the target lacks it. */
int target_begin(struct target *target, enum wire_type type, const struct options *options,
		 char **answer, struct error *error);
