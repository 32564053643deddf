/* exit.c - writes the profile of a JVM that leaves by _exit, as -XX:+ExitOnOutOfMemoryError makes
 * it. What filled its heap is in the last samples. Other programs call _exit where they must not
 * wait, as in the child of a fork. */
#include "agent/hooks/hooks.h"
#include "agent/lifetime.h"
#include "walker/java_frames.h"

static void (*libc_exit)(int);

static void on_quick_exit(int status)
{
	if (hotspot_reached(HOTSPOT_TYPES) || java_frames_are_known())
		lifetime_end();
	libc_exit(status);
}

const struct import exit_hooks[] = {
	{ "_exit", on_quick_exit, &libc_exit },
	{ 0 },
};
