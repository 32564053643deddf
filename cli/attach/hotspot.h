/* hotspot.h - HotSpot's attach mechanism, JDK 8 to 27. Context: the command line.
 *
 * A JVM listens on /tmp/.java_pidN once it has had a SIGQUIT while /tmp/.attach_pidN exists. That
 * signal kills nearly anything else, so it is sent only to a JVM that is seen to be ready for it.
 */
#pragma once

#include "platform/os/process.h"

/* As jvm_load. */
int hotspot_load(struct process *process, int tmp, const char *library, const char *options,
		 struct error *error);

/* The JVM's answer to `load`. */
int hotspot_read_reply(char *reply, struct error *error);
