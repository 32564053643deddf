/* fork.c - gives our threads' places to a host that has run into its limit on tasks. */
#include "agent/hooks/hooks.h"
#include "agent/lifetime.h"

#include <errno.h>
#include <spawn.h>

typedef int spawn_fn(long, long, long, long, long, long);

static pid_t (*libc_fork)(void);
static spawn_fn *libc_posix_spawn, *libc_posix_spawnp;

static pid_t on_fork(void)
{
	pid_t child = libc_fork();

	for (unsigned tries = 0; child < 0 && errno == EAGAIN && lifetime_give_way(tries); tries++)
		child = libc_fork();
	return child;
}

#define DEFINE_HOOK(name)                                                                          \
	static int on_##name(long a, long b, long c, long d, long e, long f)                       \
	{                                                                                          \
		int err = libc_##name(a, b, c, d, e, f);                                           \
                                                                                                   \
		for (unsigned tries = 0; err == EAGAIN && lifetime_give_way(tries); tries++)       \
			err = libc_##name(a, b, c, d, e, f);                                       \
		return err;                                                                        \
	}
DEFINE_HOOK(posix_spawn)
DEFINE_HOOK(posix_spawnp)

const struct import fork_hooks[] = {
	{ "fork", on_fork, &libc_fork },
	{ "posix_spawn", on_posix_spawn, &libc_posix_spawn },
	{ "posix_spawnp", on_posix_spawnp, &libc_posix_spawnp },
	{ 0 },
};
