#include "cli/target.h"

#include "cli/attach/carry.h"
#include "cli/attach/inject.h"
#include "cli/attach/jvm.h"
#include "cli/cli.h"
#include "cli/marking.h"
#include "control/file_rights.h"
#include "platform/os/clock.h"
#include "platform/os/runtime.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A process that is starting opens its channel after a second at most. */
#define CHANNEL_TIMEOUT (4 * SECOND)

int target_open(struct target *target, pid_t pid, struct error *error)
{
	struct process *process = &target->process;

	target->socket = -1;
	target->is_checked = false;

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
	descriptors_close(&target->socket);
	process_close(&target->process);
}

/* -ENOENT if the library is not loaded, or has ended its threads, as after a checkpoint. */
static int connect_to(struct target *target, struct error *error)
{
	const struct process *process = &target->process;
	uint64_t deadline = clock_ns(CLOCK_MONOTONIC) + CHANNEL_TIMEOUT;

	descriptors_close(&target->socket);
	while ((target->socket = client_connect(process, error)) == -ENOENT &&
	       process_maps(process, "/libsigwalk.so", NULL, 0) > 0) {
		bool is_late = clock_ns(CLOCK_MONOTONIC) > deadline;

		if (is_late && !process_count_threads(process, "sigwalk"))
			break;
		if (is_late)
			return error_set(
				error, ECONNREFUSED,
				"process %d has sigwalk loaded but takes no commands, as with "
				"control=off",
				process->pid);
		usleep(10000);
	}
	return target->socket < 0 ? target->socket : 0;
}

static int send_request(struct target *target, const struct client_request *request,
			struct bundle *bundle, char **answer, struct error *error)
{
	return connect_to(target, error)
		       ?: client_ask(target->socket, request, bundle, answer, error);
}

int target_check_status(pid_t pid, const char *status, struct error *error)
{
	char version[32] = "";

	if (sscanf(status, "version %31[-+.0-9a-z]", version) == 1 &&
	    strcmp(version, SIGWALK_VERSION) == 0)
		return 0;
	return error_set(error, EPROTO,
			 "process %d runs sigwalk %s, and this command is " SIGWALK_VERSION
			 ": use the command of its version, or restart it",
			 pid, version);
}

int target_check(struct target *target, struct error *error)
{
	char *status = NULL;
	int err = send_request(target, &(struct client_request){ WIRE_STATUS, .text = "" }, NULL,
			       &status, error)
			  ?: target_check_status(target->process.pid, status, error);

	free(status);
	target->is_checked = !err;
	return err;
}

/* A request is sent once: a connection that breaks does not tell whether it was served. */
static int ask(struct target *target, const struct client_request *request, struct bundle *bundle,
	       char **answer, struct error *error)
{
	int err = target->is_checked || request->type == WIRE_STATUS ? 0
								     : target_check(target, error);

	return err ?: send_request(target, request, bundle, answer, error);
}

int target_ask(struct target *target, enum wire_type type, const char *text, struct bundle *bundle,
	       char **answer, struct error *error)
{
	return ask(target, &(struct client_request){ type, .text = text }, bundle, answer, error);
}

/* The request is made while the copies are there, since it may need the plug-in. */
static int load_and_ask(struct target *target, int tmp, const struct client_request *request,
			bool needs_plugin, char **answer, struct error *error)
{
	struct process *process = &target->process;
	char library[PATH_MAX];
	struct carry carry = { 0 };
	int err = cli_find_library(library, error);

	if (!err)
		err = carry_library(process, tmp, library, needs_plugin, &carry, error);
	if (!err)
		err = target->is_jvm ? jvm_load(process, tmp, carry.path, "idle", error)
				     : inject_by_helper(process, carry.path, error);
	if (!err && target->is_jvm && !jvm_is_openj9(process))
		cli_say("attached to %d. Code compiled before now has coarser inlining data: start "
			"the JVM with -agentpath:...=idle to avoid that",
			process->pid);
	if (!err)
		err = ask(target, request, NULL, answer, error);
	carry_remove(process, tmp, &carry);
	return err;
}

static int attach_and_ask(struct target *target, const struct client_request *request,
			  bool needs_plugin, char **answer, struct error *error)
{
	sigset_t every, before;
	int err = jvm_check(&target->process, error);

	target->is_jvm = err != -ENOEXEC;
	if (err && target->is_jvm)
		return err;

	int tmp = openat(target->process.directory, "root/tmp", O_PATH | O_DIRECTORY | O_CLOEXEC);

	/* Other processes need one only for a copy of the library. */
	if (tmp < 0 && target->is_jvm)
		return error_from_errno(error, "cannot open the /tmp of process %d",
					target->process.pid);
	/* Ctrl-C waits until our files are out of the process's /tmp. */
	sigfillset(&every);
	sigprocmask(SIG_BLOCK, &every, &before);
	err = load_and_ask(target, tmp, request, needs_plugin, answer, error);
	sigprocmask(SIG_SETMASK, &before, NULL);
	descriptors_close(&tmp);
	return err;
}

/* An attach leaves the library with a thread that may call the C library. */
static int equip_and_ask(struct target *target, const struct client_request *request, char **answer,
			 struct error *error)
{
	struct error lack = *error, failure;
	int err = attach_and_ask(target, request, false, answer, &failure);

	if (err == -EREMOTEIO || err == -RUNTIME_NO_LIBC)
		*error = failure;
	else if (err)
		error_set(error, -err, "%.200s. An attach would do, but %.250s", lack.text,
			  failure.text);
	return err;
}

static int begin(struct target *target, enum wire_type type, const struct options *options,
		 char **answer, struct error *error)
{
	/* With WIRE_RECORD the files are ours to write. */
	char *text = options_format(options, type == WIRE_START ? OPTIONS_ALL : OPTIONS_SAMPLING);
	struct client_request request = { type, .text = text };

	if (!text)
		return error_from_errno(error, "cannot pass the options on");
	if (type == WIRE_START)
		request.files = file_rights_gather(options, target->process.pid);

	int err = ask(target, &request, NULL, answer, error);

	if (err == -ENOENT)
		err = attach_and_ask(target, &request, options_use_network(options), answer, error);
	else if (err == -RUNTIME_NO_LIBC)
		err = equip_and_ask(target, &request, answer, error);
	descriptors_close_list(&request.files);
	free(text);
	return err;
}

int target_begin(struct target *target, enum wire_type type, const struct options *options,
		 char **answer, struct error *error)
{
	bool needs_jar = options_need_jar(options);
	int err = (needs_jar ? marking_check(&target->process, error) : 0)
			  ?: begin(target, type, options, answer, error);
	struct error lack;

	/* The recording is running by now, so it goes on. */
	if (!err && needs_jar && marking_begin(&target->process, options, &lack))
		cli_say("nothing is marked: %s", lack.text);
	return err;
}
