/* collection.h - has the JVM collect its garbage, so that only live objects are reported as in use.
 */
#pragma once

#include <jni.h>
#include <stdbool.h>
#include <stdint.h>

/* Context: any thread, for these two. They never wait for the JVM. */

/* Whether there is one as the JVM shuts down. It takes effect with events_apply. */
void collection_want_at_exit(bool is_wanted);
/* Returns the round of jobs that makes one, for events_has_served. */
uint64_t collection_ask(void);

/* Context: our Java thread, before it sweeps the survivors. */
void collection_serve(JNIEnv *jni);
