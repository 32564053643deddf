/* credentials.h - a thread's ids and capabilities, which the kernel keeps for each thread.
 * Context: thread. None of these allocates, and only the second opens a file. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

enum {
	/* Past this many, a thread that adopts them has none. */
	CREDENTIALS_MAX_GROUPS = 256
};

struct capabilities {
	uint64_t effective, permitted, inheritable;
};

struct credentials {
	uid_t users[3]; /* real, effective, saved */
	gid_t groups[3];
	int other_count, keeps_capabilities;
	gid_t others[CREDENTIALS_MAX_GROUPS];
	struct capabilities capabilities;
};

void credentials_of_caller(struct credentials *credentials);
bool credentials_of_first_thread(struct credentials *credentials);

/* Of a thread, or with zero of the caller. Zeroed if they cannot be read. */
struct capabilities credentials_capabilities(pid_t tid);

/* For the calling thread alone, as far as it may. It makes no call for what is equal already. */
void credentials_adopt(const struct credentials *wanted);
