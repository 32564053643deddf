/* agent.h - the sessions of this process. Context: any thread.
 *
 * One lock covers each call, exit too, so no start, stop or dump is ever cut short by exit. */
#pragma once

#include "agent/session.h"

int agent_start(const struct options *options, struct error *error);

/* Ends the newest session. `result` is filled even on failure. */
int agent_stop(struct session_result *result, struct error *error);

/* Of the newest session that keeps what is asked for: see session_dump. */
int agent_dump(uint64_t last_ns, struct bundle *bundle, struct error *error);
/* Writes the recording so far. */
int agent_save(const char *pattern, struct error *error);

void agent_flush(void);

/* Lines of "name value". */
void agent_print_status(FILE *out);

/* Ends every session and refuses new ones, by a CLOCK_MONOTONIC deadline. */
void agent_exit(uint64_t deadline_ns);

/* In the child of a fork: forgets the sessions. Returns the options of the one that children are to
 * follow, if it was still running. */
const struct options *agent_forked(void);
