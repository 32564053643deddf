/* helper.h - the daemon thread that works inside the JVM when the direct walker is not used. It
 * names methods, opens AsyncGetCallTrace, and polls. Context: thread. */
#pragma once

#include "asgct/polling.h"

#include <stdbool.h>

/* A running VM gets a JVMTI environment only when the thread starts. `on_obstacle` is called
 * when helper_asgct_obstacle changes. */
void helper_connect(JavaVM *vm, bool running, void (*on_obstacle)(void));
/* False in a native host, and in the child of a fork. */
bool helper_has_vm(void);

/* One at a time. Starts the thread unless it runs. Returns 0 or -errno. */
int helper_start(void);
/* Zero intervals stop the polling. */
void helper_poll(struct polling_config config);

/* NULL, or the reason why AsyncGetCallTrace turned out to be unusable. */
const char *helper_asgct_obstacle(void);
