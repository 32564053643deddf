/* secret.h - a token or password, which is never an option's value and never in a message. */
#pragma once

#include "platform/base/error.h"

struct secret {
	char text[4096]; /* empty if there is none */
};

/* Context: thread. Reads `file`, or if that is "" the environment variable, without the white space
 * around it. An empty file is an error. */
int secret_read(struct secret *secret, const char *file, const char *variable, struct error *error);
