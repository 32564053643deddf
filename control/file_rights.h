/* file_rights.h - a client may name only files that it could open itself. Context: thread.
 *
 * The channel admits by user id, and the same user may be in another container. So a client shows
 * that it sees the process's files: it has the same root directory, or sends that of the process.
 * Unless it is root, it also sends each file that holds a secret, open for reading. */
#pragma once

#include "control/options/options.h"
#include "platform/os/descriptors.h"

#include <sys/socket.h>

/* For the client. The process gets nothing but its own files. */
struct descriptor_list file_rights_gather(const struct options *options, pid_t pid);

/* For the process. */
int file_rights_check(const struct options *options, const struct ucred *peer,
		      const struct descriptor_list *shown, struct error *error);
