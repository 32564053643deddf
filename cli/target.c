#include "cli/target.h"

#include "cli/cli.h"
#include "control/carry.h"
#include "control/hotspot.h"
#include "os/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

/* A process that is starting, or has closed its descriptors, opens its channel within a second. */
#define CHANNEL_PATIENCE (5 * SECOND)

int target_open(struct target *target, pid_t pid, struct error *error)
{
	struct process *process = &target->process;

	target->socket = (struct fd){ 0 };

	int err = process_open(process, pid, error);

	if (err)
		return err;
	if (getuid() != 0 && getuid() != process->uid)
		return error_set(
			error, EPERM,
			"process %d belongs to user %u: run sigwalk as that user or as root", pid,
			process->uid);
	if (process->state == 'T')
		return error_set(error, EBUSY, "process %d is stopped: 'kill -CONT %d' resumes it",
				 pid, pid);
	return 0;
}

void target_close(struct target *target)
{
	fd_close(&target->socket);
	process_close(&target->process);
}

static int connect_to(struct target *target, struct error *error)
{
	uint64_t deadline = clock_ns(CLOCK_MONOTONIC) + CHANNEL_PATIENCE;
	int err;

	fd_close(&target->socket);
	while ((err = client_connect(&target->process, &target->socket, error)) == -ENOENT &&
	       process_maps(&target->process, "/libsigwalk.so", NULL, 0) > 0 &&
	       clock_ns(CLOCK_MONOTONIC) < deadline)
		usleep(10000);
	return err;
}

int target_ask(struct target *target, enum wire_type type, const char *text, struct bundle *bundle,
	       char **answer, struct error *error)
{
	int err = -ECONNRESET;

	/* A channel whose descriptor the host has closed lingers until a client wakes it. */
	for (int attempt = 0; err == -ECONNRESET && attempt < 2; attempt++)
		err = connect_to(target, error)
			      ?: client_ask(&target->socket, type, text, bundle, answer, error);
	return err;
}

/* The request is made while the copies are there, since it may need the plug-in. */
static int load_and_ask(struct target *target, int tmp, enum wire_type type, const char *text,
			struct error *error)
{
	struct process *process = &target->process;
	char library[PATH_MAX];
	struct carry carry = { 0 };
	int err = cli_find_library(library, error);

	if (!err)
		err = carry_library(process, tmp, library, &carry, error);
	if (!err)
		err = hotspot_load(process, tmp, carry.path, "idle", error);
	if (!err) {
		cli_say("attached to %d. Code compiled before now has coarser inlining data: start "
			"the JVM with -agentpath:...=idle to avoid that",
			process->pid);
		err = target_ask(target, type, text, NULL, NULL, error);
	}
	carry_remove(process, tmp, &carry);
	return err;
}

static int attach_and_ask(struct target *target, enum wire_type type, const char *text,
			  struct error *error)
{
	sigset_t every, before;
	int err = hotspot_check(&target->process, error);

	if (err)
		return err;

	int tmp = openat(target->process.directory, "root/tmp", O_PATH | O_DIRECTORY | O_CLOEXEC);

	if (tmp < 0)
		return error_from_errno(error, "cannot open the /tmp of process %d",
					target->process.pid);
	/* Ctrl-C waits until our files are out of the process's /tmp. */
	sigfillset(&every);
	sigprocmask(SIG_BLOCK, &every, &before);
	err = load_and_ask(target, tmp, type, text, error);
	sigprocmask(SIG_SETMASK, &before, NULL);
	close(tmp);
	return err;
}

int target_begin(struct target *target, enum wire_type type, const struct options *options,
		 struct error *error)
{
	char *text = options_format(options, OPTIONS_ALL);

	if (!text)
		return error_from_errno(error, "cannot pass the options on");

	int err = target_ask(target, type, text, NULL, NULL, error);

	if (err == -ENOENT)
		err = attach_and_ask(target, type, text, error);
	free(text);
	return err;
}
