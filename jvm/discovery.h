/* discovery.h - finds a JVM that no agent flag has told us of, and waits until it can be asked.
 * Context: a host thread, once there is a runtime. */
#pragma once

#include <stdbool.h>

/* Context: the constructor. */
void discovery_prepare(void);

/* Connects to one that was running before this library was loaded. It may enter the loader. */
void discovery_look(void);

/* As the host starts a thread at `start`. True if that shows a JVM for the first time. */
bool discovery_on_new_thread(const void *start);

/* Says that the caller will connect to the JVM that it is about to create. */
void discovery_leave_to_creator(void);

/* For an agent that is being loaded, and takes no JVMTI environment. */
void discovery_await_start(const void *in_libjvm);

/* Whether the VM that `in_libjvm` belongs to is ready for a thread to attach. */
bool discovery_has_started(const void *in_libjvm);
