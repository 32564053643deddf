/* jvm.h - what attaching to any JVM involves. Context: the command line. */
#pragma once

#include "platform/os/clock.h"
#include "platform/os/process.h"

#define JVM_LIBRARY "/libjvm.so"
#define JVM_INSTEAD "start it with -agentpath:/path/to/libsigwalk.so=idle"
#define JVM_TIMEOUT (15 * SECOND)
#define JVM_REFUSED "sigwalk did not start: the JVM's stderr or log file says why"

enum {
	JVM_REPLY_TIMEOUT_S = 60
};

/* Zero if the process is a JVM, or on its way to being one; -ENOEXEC if it is none. */
int jvm_check(struct process *process, struct error *error);

bool jvm_is_openj9(const struct process *process);

/* Loads an agent. `tmp` is the process's /tmp, and `library` a path as it sees them, or
 * for HotSpot the name of one of the JDK's. */
int jvm_load(struct process *process, int tmp, const char *library, const char *options,
	     struct error *error);

/* False once the process has ended, or the deadline has passed. */
bool jvm_wait_a_little(struct process *process, uint64_t deadline, struct error *error);
