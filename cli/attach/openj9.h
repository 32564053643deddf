/* openj9.h - OpenJ9's attach mechanism. Context: the command line.
 *
 * Each JVM has a folder in /tmp/.com_ibm_tools_attach, and they all wait on one semaphore.
 * Whichever wakes to find a port and a key in its folder connects to that port on loopback. */
#pragma once

#include "platform/os/process.h"

/* As jvm_load. */
int openj9_attach(struct process *process, int tmp, const char *library, const char *options,
		  struct error *error);
