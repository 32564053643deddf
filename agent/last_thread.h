/* last_thread.h - a program whose main calls pthread_exit ends with its last thread, which ours
 * would put off for ever. */
#pragma once

#include <stdbool.h>

/* Context: thread. True once every thread that is left is sigwalk's. */
bool last_thread_has_ended(void);
